import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { PromptMeter } from "../../../host/support/prompt-meter.js";
import { ChatCompletions } from "../../../host/support/routes/chat-completions.js";

export const BYTES_PER_TOKEN = 3.6;
/** The host drops an idle stream, however long the model needs to reply. */
const HEARTBEAT_MS = 10_000;

/** Starts a provider on loopback that gets its replies from `driver.generateReply(request)`. */
export async function startProviderServer(driver, window) {
  const route = new ChatCompletions();
  const createMeter = () => new PromptMeter({ route, bytesPerToken: BYTES_PER_TOKEN, thinkingTokens: 0 });
  // A compaction request shares no prefix with the session's requests, and must not evict them from the cache.
  const meters = { session: createMeter(), summary: createMeter() };

  async function handleRequest(body, response) {
    const prompt = route.parseRequest({ body });
    const meter = prompt.hasTools ? meters.session : meters.summary;
    const { tokens, cachedTokens, commitToCache } = meter.measure(prompt.pieces);
    if (tokens > window || prompt.violations.length > 0) {
      const refusal = route.createError(
        `The request must ensure that ${prompt.violations.join(", and that ")}.`,
      );
      response.writeHead(400, { "content-type": "application/json" });
      return response.end(JSON.stringify(tokens > window ? route.createOverflowError() : refusal));
    }
    commitToCache();
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    const heartbeat = setInterval(() => response.write(": waiting\n\n"), HEARTBEAT_MS);
    const { text, calls } = await driver.generateReply(body).finally(() => clearInterval(heartbeat));
    const output = meter.countTokens(text + JSON.stringify(calls));
    const usage = { prompt: tokens, cached: cachedTokens, output, reasoning: 0 };
    const callsWithIds = calls.map((call) => ({ id: `call_${randomBytes(4).toString("hex")}`, ...call }));
    response.end(route.formatStream({ text, calls: callsWithIds }, usage, prompt).join(""));
  }

  // The host would retry indefinitely, so a driver error aborts the run.
  const failure = new AbortController();
  const server = createServer((request, response) => {
    // This server is also the host's npm registry, so that no real registry is contacted.
    if (!ChatCompletions.path.test(request.url)) return void response.writeHead(404).end();
    json(request)
      .then((body) => handleRequest(body, response))
      .catch((error) => failure.abort(error));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    failureSignal: failure.signal,
    close() {
      driver.close();
      server.close().closeAllConnections();
    },
  };
}
