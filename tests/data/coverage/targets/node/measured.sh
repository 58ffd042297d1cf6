NODE_V8_COVERAGE=/tmp/data exec node serve.js
