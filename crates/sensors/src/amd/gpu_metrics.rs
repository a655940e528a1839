//! amdgpu's `gpu_metrics`: a C struct whose layout depends on its revision. The offsets are those of Linux's
//! `kgd_pp_interface.h`.

use gpusight_model::live::Basic::{self, *};
use gpusight_model::live::{Reading, Reason, Throttle};

use crate::sensor::NOT_REPORTED;

/// A metric, its offset and its width in bytes, and what to divide it by. Of two for one metric, the first is better.
type Field = (Basic, usize, usize, f64);

const fn whole(basic: Basic, offset: usize) -> Field {
    (basic, offset, 2, 1.0)
}

/// The discrete cards up to revision 1.3, whose first fields are at `at`.
fn discrete(at: usize) -> Vec<Field> {
    let first = [
        (Temperature, 0),
        (HotspotTemperature, 2),
        (MemoryTemperature, 4),
        (GpuBusy, 12),
        (MemoryBusy, 14),
        (VideoBusy, 16),
        (Power, 18),
    ];
    let later = [(CoreClock, 54), (CoreClock, 40), (MemoryClock, 58), (FanSpeed, 72)];
    first
        .map(|(basic, offset)| whole(basic, at + offset))
        .into_iter()
        .chain(later.map(|(basic, offset)| whole(basic, offset)))
        .collect()
}

/// The Instinct accelerators, which have no sensor at the chip's edge.
fn instinct(clocks: usize) -> Vec<Field> {
    let first = [
        (Temperature, 4),
        (HotspotTemperature, 4),
        (MemoryTemperature, 6),
        (Power, 10),
        (GpuBusy, 12),
        (MemoryBusy, 14),
    ];
    first
        .into_iter()
        .chain([(CoreClock, clocks), (MemoryClock, clocks + 40)])
        .map(|(basic, offset)| whole(basic, offset))
        .collect()
}

/// The APUs of format 2. Revision 2.1 counts the load in hundredths of a percent.
fn apu(heat: usize, load: usize, power: usize, load_divisor: f64) -> Vec<Field> {
    let clocks = [(CoreClock, 36), (CoreClock, 24), (MemoryClock, 40), (MemoryClock, 28)]
        .map(|(basic, offset)| whole(basic, power + offset));
    let others = [
        (Temperature, heat, 2, 100.0),
        (GpuBusy, load, 2, load_divisor),
        (Power, power, 2, 1e3),
        (GraphicsPower, power + 6, 2, 1e3),
    ];
    clocks.into_iter().chain(others).collect()
}

/// The least size and the fields of a revision.
fn layout(format: u8, content: u8) -> Option<(usize, Vec<Field>)> {
    let with = |mut fields: Vec<Field>, more: &[Field]| {
        fields.extend(more);
        fields
    };
    Some(match (format, content) {
        (1, 0) => (80, discrete(16)),
        (1, 1 | 2) => (96, discrete(4)),
        (1, 3) => (120, with(discrete(4), &[(Voltage, 106, 2, 1e3), (ThrottleReasons, 112, 8, 1.0)])),
        (1, 4..=8) => {
            let clocks = [240, 312, 264, 296, 296][usize::from(content - 4)];
            (clocks + 42, instinct(clocks))
        }
        (2, 0) => (120, apu(16, 40, 44, 1.0)),
        (2, 1) => (120, apu(4, 28, 40, 100.0)),
        (2, 2..=4) => (128, with(apu(4, 28, 40, 1.0), &[(ThrottleReasons, 120, 8, 1.0)])),
        (3, 0) => {
            let plain = [(GpuBusy, 42), (VideoBusy, 44), (CoreClock, 174), (MemoryClock, 186)]
                .map(|(basic, offset)| whole(basic, offset));
            (264, with(plain.into(), &[(Temperature, 4, 2, 100.0), (Power, 112, 4, 1e3), (GraphicsPower, 124, 4, 1e3)]))
        }
        _ => return None,
    })
}

/// RDNA 3 and 4 cards set the hot spot's throttle bit even when idle and cool, so it counts only from here on.
const HOTSPOT_BIT: u64 = 1 << 36;
const HOT_CELSIUS: f64 = 95.0;
/// Some APUs give watts where others give milliwatts. None that runs draws less than this.
const LEAST_MILLIWATTS: u64 = 250;

pub(super) struct GpuMetrics {
    bytes: Vec<u8>,
    fields: Vec<Field>,
}

impl GpuMetrics {
    pub fn decode(bytes: Vec<u8>) -> Result<Self, Reason> {
        let [low, high, format, content, ..] = bytes[..] else { return Err("gpu_metrics is empty".into()) };
        let (least, fields) = layout(format, content)
            .ok_or_else(|| format!("gpu_metrics has the unknown revision {format}.{content}"))?;
        if usize::from(u16::from_le_bytes([low, high])).min(bytes.len()) < least {
            return Err(format!("gpu_metrics is too short for its revision {format}.{content}").into());
        }
        Ok(Self { bytes, fields })
    }

    /// Whether this is an APU's.
    pub fn is_apu(&self) -> bool {
        self.bytes[2] > 1
    }

    pub fn get(&self, basic: Basic) -> Reading {
        let value = |&(_, offset, width, divisor): &Field| {
            let bytes = &self.bytes[offset..offset + width];
            let raw = bytes.iter().rev().fold(0, |raw, &byte| raw << 8 | u64::from(byte));
            bytes.iter().any(|&byte| byte != 0xff).then_some((raw, divisor))
        };
        match (basic, self.fields.iter().filter(|field| field.0 == basic).find_map(value).ok_or(NOT_REPORTED)?) {
            (ThrottleReasons, (bits, _)) => Ok(self.reasons(bits) as f64),
            (Power, (watts @ 1..LEAST_MILLIWATTS, _)) if self.bytes[2] == 2 => Ok(watts as f64),
            (GpuBusy, (raw, divisor)) if raw as f64 > 100.0 * divisor => {
                Err("gpu_metrics gives a load above 100%".into())
            }
            // The 5600G gives the number of a level in place of its clock.
            (MemoryClock, (..50, _)) if self.is_apu() => Err(NOT_REPORTED),
            (_, (raw, divisor)) => Ok(raw as f64 / divisor),
        }
    }

    /// Each 16 bits of `indep_throttle_status` are of one family.
    fn reasons(&self, mut bits: u64) -> u64 {
        if self.get(HotspotTemperature).is_ok_and(|celsius| celsius < HOT_CELSIUS) {
            bits &= !HOTSPOT_BIT;
        }
        let families = [Throttle::POWER_CAP, Throttle::CURRENT_LIMIT, Throttle::THERMAL, Throttle::OTHER];
        (0..).zip(families).filter(|(family, _)| bits >> (16 * family) & 0xffff != 0).map(|family| family.1).sum()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_bytes_make_it_panic(format in 0..5u8, content in 0..10u8, size: u16, rest in prop::collection::vec(any::<u8>(), 0..400)) {
            let bytes = [&size.to_le_bytes()[..], &[format, content], &rest].concat();
            if let Ok(metrics) = GpuMetrics::decode(bytes) {
                prop_assert!(Basic::ALL.iter().filter_map(|&basic| metrics.get(basic).ok()).all(f64::is_finite));
            }
        }
    }
}
