//! What the equations may ask about a GPU.

use gpusight_model::Unit;
use gpusight_model::live::Topology;

use super::layout::Layout;
use super::pci::CHIPS;

/// A kind of chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Chip {
    /// Its name in the definitions.
    pub name: &'static str,
    pub generation: u8,
}

impl Chip {
    pub fn with_id(id: u32) -> Option<Self> {
        let has = |chip: &&(_, _, &[u16])| chip.2.iter().any(|&own| u32::from(own) == id);
        CHIPS.iter().find(has).map(|&(name, generation, _)| Self { name, generation })
    }

    /// Whether its reports' timestamps run twice as fast as those of its engines.
    pub fn has_fast_timestamps(self) -> bool {
        self.name.starts_with("acm") || self.name.starts_with("mtl")
    }

    fn is_xe_hp(self) -> bool {
        self.has_fast_timestamps() || self.name == "pvc"
    }

    /// The layout of the reports of a set with this format.
    pub fn layout(self, format: Option<&str>) -> Layout {
        match (format, self.generation) {
            (Some("128B_MPEC8_NOA16"), _) => Layout::Media,
            (Some("576B_PEC64LL"), _) | (_, 20..) => Layout::Pec,
            (_, ..8) => Layout::Haswell,
            _ if self.is_xe_hp() => Layout::XeHp,
            _ => Layout::Gen8,
        }
    }

    fn threads(self) -> u64 {
        match (self.name, self.generation) {
            ("bxt" | "glk", _) => 6,
            (_, 30..) => 10,
            (_, generation) if generation >= 20 || self.is_xe_hp() => 8,
            _ => 7,
        }
    }
}

/// Reads i915's description of a GPU's slices, subslices and EUs, which recordings of xe have too.
pub(super) fn topology(bytes: &[u8]) -> Option<Topology> {
    let field = |at: usize| Some(usize::from(u16::from_le_bytes(bytes.get(2 * at..2 * at + 2)?.try_into().ok()?)));
    let [slices, subslices, eus] = [field(1)?, field(2)?, field(3)?];
    let [subslice_offset, subslice_stride, eu_offset, eu_stride] = [field(4)?, field(5)?, field(6)?, field(7)?];
    if slices > 64 || subslices > 256 || eus > 64 {
        return None;
    }
    let bit = |offset: usize, bit: usize| Some(bytes.get(16 + offset + bit / 8)? >> (bit % 8) & 1 == 1);
    let subslice = |slice: usize, at: usize| {
        let is_there = bit(0, slice)? && bit(subslice_offset + slice * subslice_stride, at)?;
        (0..eus).map(|eu| Some(is_there && bit(eu_offset + (slice * subslices + at) * eu_stride, eu)?)).collect()
    };
    (0..slices).map(|slice| (0..subslices).map(|at| subslice(slice, at)).collect()).collect()
}

/// One GPU.
#[derive(Clone, Debug)]
pub(super) struct Silicon {
    pub chip: Chip,
    /// Empty while it is not known, as is everything else that only an open device tells.
    pub topology: Topology,
    pub revision: Option<u64>,
    pub l3_banks: Option<u64>,
    /// The rate of the reports' timestamps, after they are shifted right by so many bits.
    pub timestamp_hertz: Option<u64>,
    pub timestamp_shift: u32,
    /// Its lowest and its highest clock.
    pub hertz: [Option<u64>; 2],
}

impl Silicon {
    pub fn unknown(chip: Chip) -> Self {
        Self {
            chip,
            topology: Vec::new(),
            revision: None,
            l3_banks: None,
            timestamp_hertz: None,
            timestamp_shift: 0,
            hertz: [None; 2],
        }
    }

    /// The slice and the position of each subslice that is there.
    fn subslices(&self) -> impl Iterator<Item = (usize, usize)> {
        let all = self
            .topology
            .iter()
            .enumerate()
            .flat_map(|(slice, own)| own.iter().enumerate().map(move |(at, eus)| (slice, at, eus)));
        all.filter(|subslice| subslice.2.contains(&true)).map(|(slice, at, _)| (slice, at))
    }

    /// The same as the hardware has them. From Xe-HP on, the kernel lists all cores as one slice, though each four are
    /// one. How Xe3's are grouped differs between its chips, and is not known here.
    fn in_hardware(&self) -> Option<impl Iterator<Item = (usize, usize)>> {
        let is_flat = self.topology.len() == 1 && (self.chip.is_xe_hp() || self.chip.generation >= 20);
        let regroup = move |(slice, at)| if is_flat { (at / 4, at % 4) } else { (slice, at) };
        (self.chip.generation < 30).then(|| self.subslices().map(regroup))
    }

    fn slice_mask(&self) -> Option<u64> {
        Some(self.in_hardware()?.fold(0, |mask, (slice, _)| mask | 1u64.checked_shl(slice as u32).unwrap_or(0)))
    }

    pub fn eus(&self) -> u64 {
        self.topology.iter().flatten().flatten().filter(|&&is_there| is_there).count() as u64
    }

    /// The value of `$name`, if it is known.
    pub fn variable(&self, name: &str) -> Option<u64> {
        let mask = |stride: usize| {
            self.subslices()
                .fold(0, |mask, (slice, at)| mask | 1u64.checked_shl((slice * stride + at) as u32).unwrap_or(0))
        };
        let of_topology = match name {
            "GpuTimestampFrequency" => return self.timestamp_hertz,
            "GpuMinFrequency" => return self.hertz[0],
            "GpuMaxFrequency" => return self.hertz[1],
            "SkuRevisionId" => return self.revision,
            "L3BankTotalCount" => return self.l3_banks,
            "QueryMode" => return Some(0),
            "EuThreadsCount" | "VectorEngineThreadsCount" => return Some(self.chip.threads()),
            "EuCoresTotalCount" | "VectorEngineTotalCount" => self.eus(),
            "EuSlicesTotalCount" | "SliceTotalCount" => self.slice_mask()?.count_ones().into(),
            "EuSubslicesTotalCount" | "EuDualSubslicesTotalCount" | "XeCoreTotalCount" => {
                self.subslices().count() as u64
            }
            "SliceMask" => self.slice_mask()?,
            "SubsliceMask" | "DualSubsliceMask" | "XeCoreMask" => mask(if self.chip.generation < 11 { 3 } else { 8 }),
            _ => self.has_unit(name)?.into(),
        };
        (self.eus() > 0).then_some(of_topology)
    }

    /// For `GtSlice1`, `GtSlice1XeCore2` and `GtXeCore6`.
    fn has_unit(&self, name: &str) -> Option<bool> {
        if let Some(number) = name.strip_prefix("GtXeCore") {
            let (number, stride) = (number.parse::<usize>().ok()?, self.topology.first()?.len());
            return Some(self.subslices().any(|(slice, at)| slice * stride + at == number));
        }
        let numbers = name
            .strip_prefix("GtSlice")?
            .split("XeCore")
            .map(|number| number.parse().ok())
            .collect::<Option<Vec<usize>>>()?;
        Some(self.in_hardware()?.any(|(slice, at)| [slice, at].starts_with(&numbers)))
    }

    /// What people may want to know of it.
    pub fn facts(&self) -> Vec<(String, String)> {
        let topology = (self.eus() > 0).then(|| {
            let slices = self.slice_mask().map_or(String::new(), |mask| format!("{} slices, ", mask.count_ones()));
            format!("{} EUs, {slices}{} subslices", self.eus(), self.subslices().count())
        });
        let show = |hertz: u64| Unit::Hertz.show(hertz as f64);
        let range = self.hertz[0].zip(self.hertz[1]).map(|(low, high)| format!("{} to {}", show(low), show(high)));
        let facts = [
            ("Topology", topology),
            ("GT frequency range", range),
            ("CS timestamp frequency", self.timestamp_hertz.map(show)),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_one_slice_is_several_in_the_hardware() {
        let with = |name, generation, cores: usize, variable| {
            let topology = vec![vec![vec![true; 8]; cores]];
            Silicon { topology, ..Silicon::unknown(Chip { name, generation }) }.variable(variable)
        };
        // Intel gives the Arc B580 5 render slices and 20 cores, and Meteor Lake's largest GPU 2 and 8.
        assert_eq!(with("bmg", 20, 20, "SliceTotalCount"), Some(5));
        assert_eq!(with("mtlgt3", 12, 8, "SliceMask"), Some(0b11));
        assert_eq!([4, 8].map(|cores| with("mtlgt3", 12, cores, "GtSlice1XeCore3")), [Some(0), Some(1)]);
        assert_eq!(with("tglgt2", 12, 6, "SliceTotalCount"), Some(1));
        assert_eq!(with("ptl", 30, 12, "SliceTotalCount"), None);
    }
}
