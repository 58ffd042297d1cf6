swagger: "2.0"
info: {title: Abacus, version: "1"}
paths:
  /share/3: {get: {responses: {200: {description: A share}}}}
  /share/0: {get: {responses: {200: {description: A share}}}}
