//! Short labels for long names. Results are always grouped by the full name; labels are only for showing them.
//!
//! A kernel's label is its function's name, with all template arguments if they are short, else with the one that says
//! most. Labels that still agree get the first terms in which their names differ, and at worst a number.

mod cpp;

use std::collections::BTreeMap;

use gpusight_model::text::{demangle, escape, is_unprintable, truncate};
use gpusight_model::{NameId, Trace};
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::LazyLock;

/// No label has more characters than this.
pub const WIDTH: usize = 56;
/// A name this short keeps all its template arguments.
const WHOLE_WIDTH: usize = 40;
/// At most so many terms are added to tell namesakes apart.
const MAX_TERMS: usize = 3;

/// Terms that are in the arguments of many kernels, and say nothing about what one does.
const PLAIN_TERMS: &str = "void bool char short int long unsigned signed float double true false half __half half_t Half \
    BFloat16 __nv_bfloat16 bfloat16_t complex array Array tuple pair integral_constant enable_if type use_default \
    device_ptr counting_iterator transform_iterator normal_iterator zip_iterator wrapped_function for_each_f \
    gpu_kernel_impl gpu_kernel_impl_nocast BinaryFunctor AUnaryFunctor BUnaryFunctor ReduceOp func_wrapper_t \
    OpaqueType OffsetCalculator TrivialOffsetCalculator TensorListMetadata TensorListScalarListMetadata \
    ParallelFor ParallelReduce ParallelForAgent cuda_parallel_launch_local_memory index_kernel_impl gpu_index_kernel";

/// A label for each name of GPU work in the trace. Filters do not change them.
pub fn of_work(trace: &Trace, missing: impl Fn(char) -> bool) -> FxHashMap<NameId, String> {
    let mut ids: Vec<NameId> = trace.ops.map(|op| op.name);
    ids.sort();
    ids.dedup();
    let labels = distinct(ids.iter().map(|&id| Draft::of_kernel(&trace.names[id])).collect(), &missing);
    ids.into_iter().zip(labels).collect()
}

/// A label for each of these different names of GPU work.
pub fn of_kernels<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    distinct(names.into_iter().map(Draft::of_kernel).collect(), &|_| false)
}

/// A label for each of these different names, which are not taken for C++.
pub fn of_text<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    distinct(names.into_iter().map(Draft::of_text).collect(), &|_| false)
}

/// A label in the making.
struct Draft {
    head: String,
    /// Shown in angle brackets after the head.
    shown: Vec<String>,
    /// What could tell it from a namesake, the most telling first.
    terms: Vec<String>,
    is_function: bool,
}

impl Draft {
    fn of_text(name: &str) -> Self {
        // Only a name that gets cut can end up with the label of another.
        let pieces = name.split(|c: char| !c.is_alphanumeric()).filter(|piece| !piece.is_empty() && name.len() > WIDTH);
        // cuBLAS and cuDNN begin a name with the architecture, the operation and many types, and then say most.
        let lead = name.match_indices('_').nth(2).map_or(0, |(at, _)| at);
        let tile = name.find("_tilesize").filter(|&at| name.len() > WIDTH && at > lead);
        let head = tile.map_or(name.into(), |at| format!("{}…{}", &name[..lead], &name[at + 1..]));
        Self { head, shown: Vec::new(), terms: pieces.map(String::from).collect(), is_function: false }
    }

    fn of_kernel(name: &str) -> Self {
        let demangled = demangle(name);
        let name = demangled.as_deref().unwrap_or(name);
        let Some(cpp::Function { base, arguments, terms, rest }) = cpp::parse(name) else { return Self::of_text(name) };
        if arguments.is_empty() && base.len() > WIDTH {
            return Self::of_text(name.strip_prefix("void ").unwrap_or(name));
        }
        let shown = match arguments.strip_prefix('<').and_then(|arguments| arguments.strip_suffix('>')) {
            Some(all) if base.len() + arguments.chars().count() <= WHOLE_WIDTH => vec![all.to_owned()],
            _ => terms.iter().find(|term| is_telling(term, &base)).cloned().into_iter().collect(),
        };
        // Long generated names differ in one of their pieces.
        let pieces = |term: String| {
            if term.len() > WHOLE_WIDTH { term.split('_').map(String::from).collect() } else { vec![term] }
        };
        Self { head: base, shown, terms: terms.into_iter().chain(rest).flat_map(pieces).collect(), is_function: true }
    }

    /// The label in at most `width` characters. The longest part is cut first.
    fn label(&self, width: usize, missing: &dyn Fn(char) -> bool) -> String {
        let safe = |part| escape(&truncate(part, WIDTH + 1), |c| is_unprintable(c) || missing(c)).into_owned();
        let parts: Vec<String> = [&self.head].into_iter().chain(&self.shown).map(|part| safe(part)).collect();
        let room = width - 2 * self.shown.len();
        let fits = |limit: &usize| parts.iter().map(|part| part.chars().count().min(*limit)).sum::<usize>() <= room;
        let limit = (1..=room).rev().find(fits).unwrap_or(1);
        let parts: Vec<_> = parts.iter().map(|part| truncate(part, limit)).collect();
        match &parts[1..] {
            [] => parts[0].to_string(),
            shown if self.is_function => format!("{}<{}>", parts[0], shown.join(", ")),
            shown => format!("{}{}", parts[0], shown.join("…")),
        }
    }
}

/// Whether a term names something of the program's own, and is not just the kernel's name again, as in
/// `DeviceReduceKernel<DeviceReducePolicy>`.
fn is_telling(term: &str, base: &str) -> bool {
    let stem = term.trim_end_matches(|c: char| c.is_ascii_digit());
    let repeats = term.bytes().zip(base.bytes()).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count() >= 8;
    let is_settings = ["Policy", "Params", "traits", "Traits"].iter().any(|word| term.contains(word));
    term.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && stem.len() > 2
        && !repeats
        && !is_settings
        && !PLAIN_TERMS.split(' ').any(|plain| plain == stem || plain == term)
}

/// What the spellings of one kernel by different profilers share: its name and template arguments, without its
/// parameters, casts, spaces and qualifiers.
pub(crate) fn essence(name: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let types = r"\((?:unsigned |long |short )*(?:int|long|short|char|bool)\)";
        Regex::new(&format!(r"^void |\(anonymous namespace\)::|<unnamed>::|{types}|\bconst\b|\s|\b(\d+)[uUlL]+\b"))
            .expect("it is valid")
    });
    let name = demangle(name).unwrap_or_else(|| name.into()).replace("true", "1").replace("false", "0");
    let (name, mut depth) = (NOISE.replace_all(&name, "$1"), 0);
    let is_in_head = |&c: &char| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        c != '(' || depth > 0
    };
    name.chars().take_while(is_in_head).collect()
}

/// `missing` picks further characters to spell out, such as those that a font lacks.
fn distinct(mut drafts: Vec<Draft>, missing: &dyn Fn(char) -> bool) -> Vec<String> {
    let mut labels: Vec<String> = drafts.iter().map(|draft| draft.label(WIDTH, missing)).collect();
    for _ in 0..MAX_TERMS {
        for group in namesakes(&labels) {
            let term = |member: usize, at: usize| drafts[member].terms.get(at);
            let longest = group.iter().map(|&member| drafts[member].terms.len()).max().unwrap_or(0);
            let differs = |&at: &usize| group.iter().any(|&member| term(member, at) != term(group[0], at));
            // A telling term that differs is worth more than an earlier plain one.
            let all_tell = |&at: &usize| {
                group.iter().all(|&member| term(member, at).is_some_and(|term| is_telling(term, &drafts[member].head)))
            };
            let mut differing = (0..longest).filter(differs);
            let Some(at) = differing.clone().find(all_tell).or(differing.next()) else { continue };
            for member in group {
                let draft = &mut drafts[member];
                // One that it shows already would say nothing new.
                let fresh = draft.terms.iter().skip(at).take(4).find(|term| !draft.shown.contains(term));
                draft.shown.extend(fresh.cloned());
                labels[member] = draft.label(WIDTH, missing);
            }
        }
    }
    let mut taken: FxHashSet<String> = labels.iter().cloned().collect();
    for group in namesakes(&labels) {
        let mut suffixes = (1..).map(|number| format!(" #{number}"));
        for member in group {
            let mut numbered =
                suffixes.by_ref().map(|suffix| drafts[member].label(WIDTH - suffix.len(), missing) + &suffix);
            labels[member] = numbered.find(|label| taken.insert(label.clone())).unwrap_or_default();
        }
    }
    labels
}

/// The positions of labels that are the same, in groups.
fn namesakes(labels: &[String]) -> Vec<Vec<usize>> {
    let mut groups: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    labels.iter().enumerate().for_each(|(position, label)| groups.entry(label).or_default().push(position));
    groups.into_values().filter(|group| group.len() > 1).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn labels<S: AsRef<str>>(names: &[S]) -> Vec<String> {
        distinct(names.iter().map(|name| Draft::of_kernel(name.as_ref())).collect(), &|_| false)
    }

    #[test]
    fn a_label_says_what_the_kernel_does() {
        for (name, label) in [
            ("blur(const float *, float *, int)", "blur"),
            ("void img::(anonymous namespace)::blur<(int)8, (bool)1>(T1 *)", "blur<8, true>"),
            ("void img::blur<img::Box<float const*> >(int)", "blur<Box<float*>>"),
            ("_ZN3img4blurILi8EEEvPf", "blur<8>"),
            ("std::enable_if<true, void>::type img::blur<int>(int)", "blur<int>"),
            (
                "void img::per_pixel<(int)128, (int)2, img::BinaryFunctor<float, float, img::ops::Sharpen<float>>>(int, T3)",
                "per_pixel<Sharpen>",
            ),
            (
                "void sim::for_all_cells<sim::advect(sim::Grid<double> &, int)::[lambda(int, int) (instance 2)], double, long, long>(T1)",
                "for_all_cells<advect>",
            ),
            ("[CUDA memcpy Host-to-Device]", "[CUDA memcpy Host-to-Device]"),
            ("my kernel (a, b)", "my kernel (a, b)"),
            ("a<b", "a<b"),
            ("tab\there", "tab\\there"),
        ] {
            assert_eq!(labels(&[name]), [label]);
        }
    }

    #[test]
    fn namesakes_show_where_they_differ() {
        assert_eq!(
            labels(&["a::fill(int)", "b::fill(int)", "b::fill(long)"]),
            ["fill<a>", "fill<b, int>", "fill<b, long>"]
        );
        let lambda = |n| {
            format!("void sim::for_all_cells<sim::advect(int)::{{lambda(int)#{n}}}, double, long, long, long>(int)")
        };
        assert_eq!(labels(&[lambda(1), lambda(2)]), ["for_all_cells<advect, λ1>", "for_all_cells<advect, λ2>"]);
        let long = |end| format!("{}_{end}_suffix", "gemm_f32".repeat(9));
        let found = labels(&[long("plain"), long("splitk")]);
        assert!(found[0].ends_with("…plain") && found[1].ends_with("…splitk"), "{found:?}");
    }

    proptest! {
        #[test]
        fn labels_are_short_and_printable_and_differ(
            prefix in prop::sample::select(vec![0, 1, 60, 3000]),
            tails in prop::collection::btree_set("(void |a|b_|::|<|>|\\(|\\)|\\[lambda|\\]|\\{|, |&| #1|é|\\x1b|\\\\x1b|…){0,12}", 0..40),
        ) {
            let names: Vec<String> = tails.iter().map(|tail| "k".repeat(prefix) + tail).collect();
            let found = labels(&names);
            prop_assert_eq!(found.iter().collect::<FxHashSet<_>>().len(), names.len());
            prop_assert!(found.iter().all(|label| label.chars().count() <= WIDTH && !label.contains(is_unprintable)));
        }
    }
}
