belief network "lawn"
// Why the lawn is wet. The figures are invented; lawn.net holds the same model.
node rain {
  name : "Rain in the night";
  type : discrete [ 3 ] = { "none", "light", "heavy" };
}
node sprinkler {
  type : discrete [ 2 ] = { "on", "off" };
}
node lawn {
  type : discrete [ 2 ] = { "wet", "dry" };
}
probability ( rain ) {
  0.7, 0.2, 0.1;
}
probability ( sprinkler | rain ) {
  (0) : 0.4, 0.6;
  (1) : 0.2, 0.8;
  (2) : 0.05, 0.95;
}
probability ( lawn | rain, sprinkler ) {
  (0, 0) : 0.9, 0.1;
  (1, 0) : 0.95, 0.05;
  (2, 0) : 1, 0;
  (0, 1) : 0.02, 0.98;
  (1, 1) : 0.6, 0.4;
  (2, 1) : 0.99, 0.01;
}
