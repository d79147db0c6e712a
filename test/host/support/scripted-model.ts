import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { CLEARED_PLACEHOLDER } from "../../support/text.js";
import { PromptMeter } from "./prompt-meter.js";
import { ChatCompletions } from "./routes/chat-completions.js";

/** Deliberately differs from the plugin's own estimate. */
const BYTES_PER_TOKEN = 3.6;
const COMPACTION_SUMMARY = "## Objective\n- Work through the files.\n\n## Next Move\n1. Carry on.";
const GENERIC_ERROR_MESSAGE = "The upstream service declined this call.";

/**
 * A model on loopback. It follows a script, reports usage in proportion to each request, rejects a request that
 * exceeds its window or violates a rule of its route, and records every request.
 *
 * A script entry is a tool call, a final text, a list of parallel calls that may start with a text, or a function
 * from the request to one of those, or to undefined, which skips it. After the last entry, the model says "Done."
 *
 * - `route` is the wire format: a class from ./routes.
 * - `thinkingTokens` is the hidden length of the reasoning that starts each reply.
 * - `windowTokens` is the real window, where it differs from the declared limits.
 * - With `hasGenericOverflowError`, an oversized request gets a 400 that the host doesn't recognise as an overflow.
 */
export class ScriptedModel {
  requests = [];
  onRequest;
  #script = [];
  #replyCount = 0;
  #routeInstance;
  #meter;
  #server = createServer((request, response) => {
    const { pathname: path } = new URL(request.url, this.url);
    if (this.route.path.test(path))
      void json(request).then((body) =>
        this.#handleRequest({ path, headers: request.headers, body }, response),
      );
    // This server is also the sandbox's npm registry, so that no real registry is contacted.
    else response.writeHead(404).end();
  });

  constructor({
    models,
    route = ChatCompletions,
    caching,
    callId,
    bytesPerToken = BYTES_PER_TOKEN,
    thinkingTokens = 0,
    hasGenericOverflowError = false,
    windowTokens,
  }) {
    Object.assign(this, {
      models,
      route,
      caching,
      callId,
      thinkingTokens,
      hasGenericOverflowError,
      windowTokens,
    });
    this.#routeInstance = new route();
    this.#meter = new PromptMeter({ route: this.#routeInstance, bytesPerToken, thinkingTokens });
  }

  async listen() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${this.#server.address().port}`;
  }

  close() {
    this.#server.closeAllConnections();
    this.#server.close();
  }

  /** Replaces the script, and returns the array in which subsequent requests are recorded. */
  setScript(script) {
    this.#script = [...script];
    return (this.requests = []);
  }

  clearCache() {
    this.#meter.measure([]).commitToCache();
  }

  #handleRequest(http, response) {
    const prompt = this.#routeInstance.parseRequest(http);
    const request = this.#recordRequest(http.body, prompt);
    if (request.rejected) {
      response.writeHead(400, { "content-type": "application/json" });
      response.end(JSON.stringify(this.#createErrorBody(request)));
      return;
    }

    const reply = this.#createReply(request);
    const cached = this.caching ? request.cachedTokens : 0;
    const usage = {
      prompt: request.tokens,
      cached,
      written: this.caching ? request.tokens - cached : 0,
      output: this.#meter.countTokens(reply.text + JSON.stringify(reply.calls)),
      reasoning: this.thinkingTokens,
    };
    request.outputTokens = usage.output + usage.reasoning;
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(this.#routeInstance.formatStream(reply, usage, prompt).join(""));
  }

  #createErrorBody({ violations, tokens, model }) {
    if (violations.length > 0)
      return this.#routeInstance.createError(
        `The request must ensure that ${violations.join(", and that ")}.`,
      );
    if (this.hasGenericOverflowError) return this.#routeInstance.createError(GENERIC_ERROR_MESSAGE);
    return this.#routeInstance.createOverflowError(tokens, this.#getWindowTokens(model));
  }

  #createReply(request) {
    const parts = [this.#takeScriptEntry(request)].flat();
    const replyNumber = (this.#replyCount += 1);
    return {
      thought: this.thinkingTokens > 0 ? `Thought ${replyNumber}.` : "",
      text: parts.filter((part) => typeof part === "string").join(""),
      calls: parts
        .filter((part) => typeof part !== "string")
        .map((call, index) => ({ id: this.callId ?? `call_${replyNumber}_${index}`, ...call })),
    };
  }

  #takeScriptEntry(request) {
    if (request.isCompaction) return COMPACTION_SUMMARY;
    if (request.isKeepAlive) return "OK";
    const entry = this.#script.shift() ?? "Done.";
    return typeof entry === "function" ? (entry(request) ?? this.#takeScriptEntry(request)) : entry;
  }

  #getWindowTokens(model) {
    const { limit } = this.models[model];
    return this.windowTokens ?? limit?.input ?? limit?.context ?? Infinity;
  }

  #recordRequest(body, { model, hasTools, pieces, violations, compactsNatively = false, diagnostics }) {
    const { commitToCache, ...size } = this.#meter.measure(pieces);
    const texts = pieces.flatMap(({ text }) => text ?? []);
    const outputs = pieces.filter(({ isOutput }) => isOutput).map(({ text }) => text);
    const request = {
      body,
      model,
      ...size,
      ...diagnostics,
      violations,
      outputs,
      // Computed on demand, since a long run would otherwise store every prompt twice.
      get text() {
        return texts.join("\n");
      },
      /** The request's text without the tool results. */
      get textWithoutOutputs() {
        return pieces.flatMap(({ text, isOutput }) => (isOutput ? [] : (text ?? []))).join("\n");
      },
      thoughts: pieces.flatMap(({ thoughts = [] }) => thoughts),
      folded: outputs.filter((output) => output === CLEARED_PLACEHOLDER).length,
      isCompaction:
        !hasTools ||
        compactsNatively ||
        /^(You MUST summarize|Update the existing checkpoint)/.test(texts.at(-1)),
      isKeepAlive: texts.at(-1).startsWith("This is a keep-alive request"),
      rejected: violations.length > 0 || size.tokens > this.#getWindowTokens(model),
    };
    if (!request.rejected) commitToCache();
    this.requests.push(request);
    this.onRequest?.(request);
    return request;
  }
}
