// Fetches each https:// URL on stdin through HTTPS_PROXY, as a proxy agent does, and prints whether that worked.
const proxy = new URL(process.env.HTTPS_PROXY);
require("readline").createInterface({ input: process.stdin }).on("line", (url) => {
  const host = new URL(url).hostname;
  const fail = (error) => console.log(`fails: ${error.message}`);
  require("http")
    .request({ host: proxy.hostname, port: proxy.port, method: "CONNECT", path: `${host}:443` })
    .on("connect", (_, socket) => {
      const createConnection = () => require("tls").connect({ socket, servername: host });
      require("https").get(url, { createConnection }, (answer) => {
        answer.resume();
        console.log("works");
      }).on("error", fail);
    })
    .on("error", fail)
    .end();
});
