# A smoker who is short of breath, with an X-ray that is hard to read.
smoke: yes
dysp: yes
xray: {yes: 0.8, no: 0.2}
