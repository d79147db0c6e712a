const pendingCleanups = [];

/** Runs `cleanUp` after the current test, so that what a fixture starts doesn't leak into later tests. */
export const registerCleanup = (cleanUp) => void pendingCleanups.push(cleanUp);

export const mochaHooks = {
  afterEach() {
    for (const cleanUp of pendingCleanups.splice(0)) cleanUp();
  },
};
