// Runs in the browser.
import { Chart, Legend, LinearScale, LineController, LineElement, PointElement, Tooltip } from "chart.js";
import type { ChartDataset, Point } from "chart.js";

Chart.register(Legend, LinearScale, LineController, LineElement, PointElement, Tooltip);

const SERIES_COLOR_COUNT = 5;
/** Earlier lines are wider, so that overlapping lines all stay visible. */
const LINE_WIDTHS = [7, 4];

/** The JSON in a canvas's `data-chart` attribute. `thresholds` and `prompts` have one value for each request. */
export interface ChartData {
  readonly thresholds: readonly number[];
  /** `rounds` and `compactions` are indexes into `prompts`. */
  readonly series: readonly { label: string; prompts: number[]; rounds: number[]; compactions: number[] }[];
}

type Line = ChartDataset<"line", Point[]>;

/** Draws the chart of `canvas` in the current color scheme, replacing any earlier one. */
export function drawChart(canvas: HTMLCanvasElement): void {
  const { thresholds, series } = JSON.parse(canvas.dataset.chart ?? "") as ChartData;
  const getColor = (name: string) => getComputedStyle(canvas).getPropertyValue(`--${name}`);
  const thresholdLine: Line = {
    label: "Threshold",
    data: toPoints(thresholds),
    borderColor: getColor("danger"),
    borderDash: [6, 4],
    borderWidth: 2,
    pointRadius: 0,
  };
  const lines = series.map(({ label, prompts, rounds, compactions }, seriesIndex): Line => {
    const color = getColor(`series-${seriesIndex % SERIES_COLOR_COUNT}`);
    const markers = prompts.map((_, index) =>
      compactions.includes(index) ? "rect" : rounds.includes(index) && "triangle",
    );
    return {
      label,
      data: toPoints(prompts),
      borderColor: color,
      backgroundColor: color,
      borderWidth: LINE_WIDTHS[seriesIndex] ?? 2,
      pointStyle: markers.map((marker) => marker || "circle"),
      pointRadius: markers.map((marker) => (marker ? 9 : prompts.length === 1 ? 3 : 0)),
      pointBorderWidth: 1,
      borderJoinStyle: "round",
      order: -seriesIndex,
    };
  });
  // A threshold far above every prompt would flatten the lines.
  const showsThreshold = series.some(({ prompts }) =>
    prompts.some((prompt, index) => prompt > (thresholds[index] ?? 0) / 3),
  );
  const createTitle = (text: string) => ({ display: true, text });

  Chart.defaults.color = getColor("text-secondary");
  Chart.defaults.borderColor = getColor("border");
  Chart.getChart(canvas)?.destroy();
  new Chart(canvas, {
    type: "line",
    data: { datasets: showsThreshold ? [...lines, thresholdLine] : lines },
    options: {
      animation: false,
      maintainAspectRatio: false,
      locale: "en-US",
      interaction: { mode: "nearest", intersect: false },
      plugins: {
        legend: {
          labels: {
            boxHeight: 0,
            boxWidth: 24,
            sort: (a, b) => (a.datasetIndex ?? 0) - (b.datasetIndex ?? 0),
          },
        },
        tooltip: { callbacks: { title: ([item]) => `Request ${item?.parsed.x}` } },
      },
      scales: {
        x: {
          type: "linear",
          min: 1,
          max: thresholds.length,
          ticks: { precision: 0 },
          title: createTitle("Request"),
        },
        y: {
          beginAtZero: true,
          ticks: { format: { notation: "compact" } },
          title: createTitle("Tokens sent"),
        },
      },
    },
  }).update();
}

function toPoints(values: readonly number[]): Point[] {
  return values.map((y, index) => ({ x: index + 1, y }));
}
