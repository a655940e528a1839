// The shapes of what /api/v1/ sends.

/** @typedef {{name: string, unit: string, kind: string, meaning: string, max: number | null, labels: {value: number, name: string}[]}} Counter */
/** @typedef {{name: string, meaning: string, on_request: boolean, counters: Counter[]}} CounterSet */
/** @typedef {{id: number, name: string, driver: string, address: string, parent: number | null, facts: Record<string, string>, topology: boolean[][][], missing_sets: string | null, sets: CounterSet[]}} Gpu */
/** @typedef {{simulated: boolean, replay: string | null, recorded_set: string | null, facts: Record<string, string>, host: CounterSet, gpus: Gpu[]}} Catalog */

/** @typedef {{sets: Record<string, Record<string, number | null>>, unavailable: Record<string, Record<string, string>>}} Readings */
/** @typedef {{pid: number, name: string | null, busy: number | null, engine: string | null, memory_bytes: number | null, followed: boolean}} Process */
/** @typedef {{id: number, share: number, busy: number | null}} Context */
/** @typedef {Readings & {id: number, name: string, note: string | null, contexts: Context[], processes: Process[] | null, processes_unavailable: string | null}} GpuSample */
/** @typedef {{sequence: number, time_ns: number, utc_ns: number | null, duration_ns: number, gap: boolean, notices: string[], host: Readings, gpus: GpuSample[]}} Sample */

export {};
