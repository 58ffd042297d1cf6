const { answer } = require("./shop/index.js");

process.on("SIGTERM", () => process.exit());
const server = require("http").createServer(async (request, response) => {
  const [path, query] = request.url.split("?");
  if (path === "/die") process.kill(process.pid, "SIGKILL");
  response.end(await answer(path, query));
});
server.listen(8000);
