<?xml version="1.0" encoding="UTF-8"?>
<!-- The oil wildcatter, in thousands of dollars. The figures are from H. Raiffa,
     "Decision Analysis" (1968). The best policy is worth 22.5. -->
<BIF VERSION="0.3">
<NETWORK>
  <NAME>oil</NAME>
  <VARIABLE TYPE="nature">
    <NAME>oil</NAME>
    <OUTCOME>dry</OUTCOME>
    <OUTCOME>wet</OUTCOME>
    <OUTCOME>soaking</OUTCOME>
  </VARIABLE>
  <VARIABLE TYPE="decision">
    <NAME>test</NAME>
    <OUTCOME>yes</OUTCOME>
    <OUTCOME>no</OUTCOME>
  </VARIABLE>
  <VARIABLE TYPE="nature">
    <NAME>result</NAME>
    <OUTCOME>closed</OUTCOME>
    <OUTCOME>open</OUTCOME>
    <OUTCOME>diffuse</OUTCOME>
    <OUTCOME>untested</OUTCOME>
  </VARIABLE>
  <VARIABLE TYPE="decision">
    <NAME>drill</NAME>
    <OUTCOME>yes</OUTCOME>
    <OUTCOME>no</OUTCOME>
  </VARIABLE>
  <VARIABLE TYPE="utility">
    <NAME>cost</NAME>
    <OUTCOME>0</OUTCOME>
  </VARIABLE>
  <VARIABLE TYPE="utility">
    <NAME>profit</NAME>
    <OUTCOME>0</OUTCOME>
  </VARIABLE>
  <DEFINITION>
    <FOR>oil</FOR>
    <TABLE>0.5 0.3 0.2</TABLE>
  </DEFINITION>
  <DEFINITION>
    <FOR>result</FOR>
    <GIVEN>test</GIVEN>
    <GIVEN>oil</GIVEN>
    <TABLE>
      0.1 0.3 0.6 0
      0.3 0.4 0.3 0
      0.5 0.4 0.1 0
      0 0 0 1
      0 0 0 1
      0 0 0 1
    </TABLE>
  </DEFINITION>
  <DEFINITION>
    <FOR>drill</FOR>
    <GIVEN>test</GIVEN>
    <GIVEN>result</GIVEN>
  </DEFINITION>
  <DEFINITION>
    <FOR>cost</FOR>
    <GIVEN>test</GIVEN>
    <TABLE>-10 0</TABLE>
  </DEFINITION>
  <DEFINITION>
    <FOR>profit</FOR>
    <GIVEN>drill</GIVEN>
    <GIVEN>oil</GIVEN>
    <TABLE>
      -70 50 200
      0 0 0
    </TABLE>
  </DEFINITION>
</NETWORK>
</BIF>
