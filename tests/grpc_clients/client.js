// Calls a server with grpc-js, and prints what it got. Usage: node client.js PROTO TARGET [CERTIFICATE]
const fs = require("node:fs");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const [proto, target, certificate] = process.argv.slice(2);
const { Tokenizer } = grpc.loadPackageDefinition(loader.loadSync(proto, { keepCase: true, longs: Number })).tokenserve.v1;
const credentials = certificate ? grpc.credentials.createSsl(fs.readFileSync(certificate)) : grpc.credentials.createInsecure();
// Node does not send an IP address as the server's name, so the certificate's own name is given.
const options = { "grpc.enable_http_proxy": 0, ...(certificate && { "grpc.ssl_target_name_override": "test" }) };
const plain = new Tokenizer(target, credentials, options);
const gzip = new Tokenizer(target, credentials, { ...options, "grpc.default_compression_algorithm": grpc.compressionAlgorithms.gzip });
const key = new grpc.Metadata();
key.set("authorization", "Bearer key");

function call(client, method, request, metadata = key) {
  return new Promise((resolve) => {
    client[method](request, metadata, { deadline: Date.now() + 60_000 }, (error, reply) =>
      resolve(error ? { status: grpc.status[error.code], details: error.details } : reply),
    );
  });
}

async function decode(ids) {
  const stream = plain.DecodeStream(key);
  const replies = stream[Symbol.asyncIterator]();
  const texts = [];
  for (const id of ids) {
    stream.write({ ids: [id] });
    texts.push((await replies.next()).value.text);
  }
  stream.end();
  return { texts, done: (await replies.next()).done };
}

async function main() {
  const large = { text: " a".repeat(1_000_000) };
  const many = await Promise.all(Array.from({ length: 500 }, (_, n) => call(plain, "Count", { text: " a".repeat(n + 1) })));
  const results = {
    ids: (await call(plain, "Encode", { text: "hello world" })).ids,
    large: (await call(plain, "Encode", large)).ids.length,
    gzip: (await call(gzip, "Count", large)).count,
    many: many.map((reply) => reply.count),
    stream: await decode([31373, 995]),
    error: await call(plain, "Count", { model: "größe 100%" }),
    keyless: (await call(plain, "Count", large, new grpc.Metadata())).status,
  };
  console.log(JSON.stringify(results));
  plain.close();
  gzip.close();
}
main();
