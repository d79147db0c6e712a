import type { PluginInput } from "@opencode-ai/plugin";

/** OpenCode 1 titles a fork of "T" as "T (fork #1)", and a fork of that as "T (fork #2)". */
const FORK_TITLE = /^(.+) \(fork #(\d+)\)$/;

/** OpenCode 1 records no source for a fork, so this finds it by title, and then by the times of the copied messages. */
export async function findV1ForkSource(
  { session }: PluginInput["client"],
  id: string,
): Promise<string | undefined> {
  const { data: fork } = await session.get({ path: { id } });
  const [, title, forkNumber] = FORK_TITLE.exec(fork?.title ?? "") ?? [];
  if (!fork || !title) return undefined;
  const listMessageTimes = async (id: string) =>
    (await session.messages({ path: { id } })).data?.map(({ info }) => info.time.created) ?? [];
  const lastCopiedTime = (await listMessageTimes(id)).findLast((time) => time < fork.time.created);
  if (lastCopiedTime === undefined) return undefined;

  const search = forkNumber === "1" ? title : `${title} (fork #${Number(forkNumber) - 1})`;
  // Without `search`, which the client's types lack, the host lists only recent sessions.
  const { data: sessions = [] } = await session.list({ query: { search } as object });
  const getDistanceMs = ({ time }: typeof fork) => Math.abs(time.created - lastCopiedTime);
  const candidates = sessions
    .filter((other) => other.title === search && other.time.created < fork.time.created)
    .toSorted((left, right) => getDistanceMs(left) - getDistanceMs(right));
  for (const candidate of candidates)
    if ((await listMessageTimes(candidate.id)).includes(lastCopiedTime)) return candidate.id;
  return undefined;
}
