import http from "node:http";
import https from "node:https";
import { json } from "node:stream/consumers";
import isNewer from "semver/functions/gt.js";
import manifest from "../../../package.json" with { type: "json" };
import type { ReleaseFeed } from "../../application/ports/release-feed.js";
import { requireObject, toObject, toNonEmptyString, requireString } from "../opencode/shared/json-guards.js";

const TIMEOUT_MS = 5_000;

export class NpmReleaseFeed implements ReleaseFeed {
  async findNewerVersion(): Promise<string | undefined> {
    // Only the publish step adds `repository`. Without it, a package of this name could be anyone's.
    const ownRepository = getRepositoryUrl(manifest);
    if (!ownRepository) return undefined;

    // Imported lazily, so that reading npm's config doesn't delay startup.
    const { default: registryUrl } = await import("registry-auth-token/registry-url.js");
    const response = await sendGetRequest(new URL(manifest.name, registryUrl("")));
    const published = requireObject(await json(response));
    const latest = requireString(requireObject(published["dist-tags"]).latest);
    const isSameRepository = getRepositoryUrl(requireObject(published.versions)[latest]) === ownRepository;
    return isSameRepository && isNewer(latest, manifest.version) ? latest : undefined;
  }
}

function getRepositoryUrl(release: unknown): string | undefined {
  return toNonEmptyString(toObject(toObject(release).repository).url)?.toLowerCase();
}

/** Avoids `fetch`, whose socket would keep the process alive while the registry is slow. */
function sendGetRequest(url: URL): Promise<http.IncomingMessage> {
  const options = {
    agent: false,
    // The abbreviated packument omits `repository`.
    headers: { accept: "application/json" },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  };
  return new Promise((resolve, reject) => {
    (url.protocol === "https:" ? https : http)
      .get(url, options, resolve)
      .on("socket", (socket) => socket.unref())
      .on("error", reject);
  });
}
