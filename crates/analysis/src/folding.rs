//! Ranges whose names differ only in their counters, such as `step 12` or `aten::mul, op_id = 7`, taken as one.

use gpusight_model::{Id, LabelId, NameId, Names, Trace};

/// `name` without the counters that PyTorch appends, and with `#` for each other number that stands alone.
pub fn fold(name: &str) -> String {
    let end = [", op_id = ", ", seq = ", ", sizes = "].iter().filter_map(|tail| name.find(tail)).min();
    let mut rest = name[..end.unwrap_or(name.len())].trim_end();
    let mut folded = String::new();
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (before, digits) = rest.split_at(start);
        let (number, after) = digits.split_at(digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len()));
        // `conv2d` is a word, while `frame12` counts.
        let is_in_word = before.ends_with(char::is_alphabetic) && after.starts_with(char::is_alphabetic);
        folded += before;
        folded += if is_in_word {
            number
        } else if before.ends_with('#') {
            ""
        } else {
            "#"
        };
        rest = after;
    }
    folded + rest
}

/// The folded name of each of a trace's labels.
pub(crate) struct Folded {
    pub names: Names,
    of_label: Vec<NameId>,
    /// For each folded name, the one name that it was folded from, if there was only one.
    only: Vec<Option<NameId>>,
}

impl Folded {
    pub fn of(trace: &Trace) -> Self {
        let (mut names, mut only) = (Names::default(), Vec::new());
        let of_label = trace.labels.map(|label| {
            let id = names.intern(&fold(&trace.names[label.name]));
            match only.get_mut(id.index()) {
                Some(only) if *only != Some(label.name) => *only = None,
                Some(_) => {}
                None => only.push(Some(label.name)),
            }
            id
        });
        Self { names, of_label, only }
    }

    #[inline]
    pub fn id(&self, label: LabelId) -> NameId {
        self.of_label[label.index()]
    }

    /// What to call the ranges with this folded name: where nothing varies, their own name.
    pub fn shown<'a>(&'a self, trace: &'a Trace, id: NameId) -> &'a str {
        let own = self.only[id.index()].map(|name| trace.names[name].trim_end());
        own.filter(|name| !name.contains(" = ")).unwrap_or(&self.names[id])
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn counters_go_and_words_stay() {
        for (name, folded) in [
            ("Step 190 to 200", "Step # to #"),
            ("aten::conv2d, seq = 3, op_id = 12", "aten::conv2d"),
            ("frame12 ", "frame#"),
            ("[iter=7] 0.5é", "[iter=#] #.#é"),
        ] {
            assert_eq!(super::fold(name), folded);
        }
    }
}
