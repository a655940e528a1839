// The shapes of what src/web sends. Times are nanoseconds from the trace's origin.

/** @typedef {[number, number]} Span */

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} title
 * @property {number | null} cost
 * @property {number} share
 * @property {number[]} devices
 * @property {Span} window
 * @property {string[]} evidence
 * @property {string} advice
 * @property {Finding[]} includes
 */

/** @typedef {{device: number, label: string, name: string, share: number, count: number, total: number, median: number, p95: number, max: number}} WorkRow */
/** @typedef {{number: number, window: Span, parts: number[], warmUp: boolean}} StepBar */
/** @typedef {{median: number, p95: number, worst: number, device: number, text: string, bars: StepBar[]}} Steps */

/**
 * @typedef {object} Overview
 * @property {boolean} countersOnly
 * @property {string[]} about
 * @property {string[]} warnings
 * @property {{title: string, span: number, parts: number[]}[]} gpus
 * @property {{length: number, text: string | null} | null} startup
 * @property {Steps | null} steps
 * @property {Finding[]} findings
 * @property {{rows: WorkRow[], more: number}} work
 * @property {Stutter | null} stutter
 * @property {JobOfRanks | null} ranks
 */

/** @typedef {{rank: number, label: string} & Record<"late" | "wait" | "transfer" | "compute" | "idle" | "span", number | null>} Member */

/**
 * @typedef {object} JobOfRanks
 * @property {string} headline
 * @property {[string, string][]} facts
 * @property {string[]} warnings
 * @property {Picture | null} picture
 * @property {(Finding & {where: string})[]} findings
 * @property {Member[]} members
 * @property {{name: string, count: number, wait: number, transfer: number}[]} collectives
 * @property {boolean} hasEvents
 */

/** @typedef {{name: string, module: string, isOwn: boolean, isWait: boolean, count: number, failed: number, total: number, max: number}} DriverTotal */
/** @typedef {{title: string, window: Span, evidence: string[]}} Hitch */

/**
 * @typedef {object} Stutter
 * @property {string} headline
 * @property {number} duration
 * @property {number} events
 * @property {number | null} lost
 * @property {number} markers
 * @property {(Hitch & {kind: string, cost: number, hitches: number, advice: string})[]} culprits
 * @property {Hitch[]} hitches
 * @property {string[]} pollers
 * @property {DriverTotal[]} calls
 * @property {DriverTotal[]} rpcs
 * @property {{name: string, active: boolean, detail: string}[]} layers
 */

/**
 * Spans in the lanes from `lanes[0]` up to `lanes[1]`, or the samples of a series.
 * @typedef {{name: string, lanes?: Span, summed?: boolean, instants?: boolean, series?: number, unit?: string, range?: Span, height?: number, kind?: string, labels?: {value: number, name: string}[]}} Track
 */
/** @typedef {{title: string, device: number | null, closed: boolean, tracks: Track[]}} Group */
/** @typedef {{originSeconds: number, extent: Span, home: Span, groups: Group[]}} Outline */

/**
 * A lane's items in columns. An item with a count above 1 stands for spans too short to tell apart, and has the kind
 * of the longest.
 * @typedef {{id: number} & Record<"gap" | "length" | "kind" | "count" | "busy" | "longest" | "stream" | "callLane" | "callBefore" | "callLength" | "callKind", number[]>} LaneData
 */
/** @typedef {LaneData & {start: Float64Array}} Lane */
/** Null is a time without a reading. @typedef {Record<"low" | "high" | "last", (number | null)[]>} Levels */
/** @typedef {Levels & {id: number, gap: number[]}} SeriesData */
/** @typedef {Levels & {time: ArrayLike<number>}} Series */

/** @typedef {[text: string, tone: string]} Label */
/** @typedef {{name: string, facts: [string, string][], bytes: number | null, family: string | null}} Kind */
/** @typedef {{lanes: Map<number, Lane>, series: Map<number, Series>, labels: Map<number, Label>}} Loaded */
/** @typedef {{lane: number, start: number, end: number}} Place */
/** @typedef {{count: number, kinds: number[] | null, found: (Place & {position: number}) | null, note?: string}} Matches */
/** @typedef {{group: string, name: string, count: number, inside: number, longest: number}} Sum */
/** @typedef {{rows: Sum[], note: string | null}} Sums */

/**
 * Where a timeline gets its data.
 * @typedef {object} Source
 * @property {Overview} overview
 * @property {Outline} outline
 * @property {string | null} note What is missing from it.
 * @property {Span[] | null} detail Where it has every event, unless that is everywhere.
 * @property {(lanes: number[], series: number[], window: Span, pixels: number) => Promise<Loaded>} window
 * @property {(kind: number) => Promise<Kind>} kind
 * @property {(text: string, from: {start: number, lane: number}, backwards: boolean) => Promise<Matches>} search
 * @property {(window: Span) => Promise<Sums>} sums
 */

/** @typedef {{title: string, png: string}} Picture */
/** @typedef {{name: string, overview: Overview, pictures: Picture[], picturesLeftOut: number, total: number, detail: Span[] | null, events: string | null}} Embedded */

/** @typedef {{label: string, name?: string, time: Span, perCall?: (number | null)[], calls?: Span, fromTime?: number}} Part */
/** @typedef {{verdict: string, headline: string, facts: [string, string][], warnings: string[], title: string, rows: Part[]}} Comparison */

/**
 * @typedef {{mode: "served", traces: {name: string}[]}
 *   | {mode: "live", period: number}
 *   | {mode: "report", traces: Embedded[]}
 *   | {mode: "comparison", name: string, comparison: Comparison, pictures: Picture[]}} PageData
 */

export {};
