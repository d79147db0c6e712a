import { createArray } from "../support/text.js";

export const SHOP_COUNT = 30;

const BUG = "price * quantity";
const FIX = "price * quantity * (1 + TAX)";

const createShopModule = (shop) => `export const TAX = 0.25;

export const PRODUCTS = [
${createArray(130, (row) => `  { id: ${row}, name: "Product ${row} of shop ${shop}", price: ${4 * (shop + row + 1)}, inStock: true },`).join("\n")}
];

export function total(id, quantity) {
  const { price } = PRODUCTS[id];
  return ${BUG};
}
`;

const createShopTest = (shop) => `import assert from "node:assert";
import { test } from "node:test";
import { total } from "./shop${shop}.mjs";

test("shop ${shop} adds tax", () => assert.equal(total(0, 2), ${10 * (shop + 1)}));
`;

/** Each shop's module omits the tax. The script runs its failing test, reads it, edits it and tests again. */
export function createDemoTask(host) {
  const files = Object.fromEntries(
    createArray(SHOP_COUNT, (shop) => [
      [`shop${shop}.mjs`, createShopModule(shop)],
      [`shop${shop}.test.mjs`, createShopTest(shop)],
    ]).flat(),
  );
  const script = createArray(SHOP_COUNT, (shop) => {
    const runTest = host.shell(`node shop${shop}.test.mjs`);
    return [
      runTest,
      [`The test of shop ${shop} fails. I will read its code.`, host.read(`shop${shop}.mjs`)],
      ["The total leaves out the tax.", host.edit(`shop${shop}.mjs`, BUG, FIX)],
      runTest,
    ];
  }).flat();
  return { files, script };
}
