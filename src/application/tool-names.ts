export const PRUNE_TOOL = "dcp_prune";
export const RECALL_TOOL = "dcp_recall";
