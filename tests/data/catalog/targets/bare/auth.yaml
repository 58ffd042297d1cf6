auth:
  - name: ann
    loginEndpointAuth:
      payloadUserPwd: {username: ann, password: pa$$word, usernameField: user, passwordField: password}
authTemplate:
  loginEndpointAuth:
    endpoint: /login
    verb: POST
    contentType: application/json
    token: {extractFrom: body, extractSelector: /token, sendIn: header, sendName: Authorization, sendTemplate: "Bearer {token}"}
