openapi: 3.0.3
info: {title: Shares, version: "1"}
paths:
  /share:
    get:
      parameters:
        - {name: people, in: query, required: true, schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: Each person's share of 100}
        "400": {description: Not a number of people}
