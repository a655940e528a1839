//! The language of Intel's equations: words in reverse Polish notation.
//!
//! Whole numbers have 128 bits, since 64 do not hold the ticks of ten seconds times a billion. Only a difference that
//! goes below zero wraps at 64 bits, as the language has it, and that is noted.

use gpusight_model::live::Reason;
use gpusight_model::text::truncate;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Value {
    Whole(u128),
    Real(f64),
}

use Value::{Real, Whole};

impl Value {
    pub fn whole(self) -> u128 {
        match self {
            Whole(whole) => whole,
            Real(real) => real as u128,
        }
    }

    pub fn real(self) -> f64 {
        match self {
            Whole(whole) => whole as f64,
            Real(real) => real,
        }
    }
}

/// An operator on whole numbers works in doubles if either operand is one, and then cuts its result.
fn arithmetic(a: Value, b: Value, whole: fn(u128, u128) -> u128, real: fn(f64, f64) -> f64) -> Value {
    Whole(if let (Whole(a), Whole(b)) = (a, b) { whole(a, b) } else { real(a.real(), b.real()) as u128 })
}

type Operator = fn(Value, Value) -> Value;

const OPERATORS: [(&str, Operator); 22] = [
    ("UADD", |a, b| arithmetic(a, b, u128::wrapping_add, |a, b| a + b)),
    ("USUB", |a, b| arithmetic(a, b, u128::wrapping_sub, |a, b| a - b)),
    ("UMUL", |a, b| arithmetic(a, b, u128::wrapping_mul, |a, b| a * b)),
    ("UMIN", |a, b| arithmetic(a, b, u128::min, f64::min)),
    ("UMAX", |a, b| arithmetic(a, b, u128::max, f64::max)),
    ("UDIV", |a, b| Whole(a.whole().checked_div(b.whole()).unwrap_or(0))),
    ("AND", |a, b| Whole(a.whole() & b.whole())),
    ("OR", |a, b| Whole(a.whole() | b.whole())),
    ("<<", |a, b| Whole(a.whole() << b.whole().min(64))),
    (">>", |a, b| Whole(a.whole() >> b.whole().min(127))),
    ("UGT", |a, b| Whole((a.real() > b.real()).into())),
    ("UGTE", |a, b| Whole((a.real() >= b.real()).into())),
    ("ULT", |a, b| Whole((a.real() < b.real()).into())),
    ("ULTE", |a, b| Whole((a.real() <= b.real()).into())),
    ("&&", |a, b| Whole((a.real() != 0.0 && b.real() != 0.0).into())),
    ("||", |a, b| Whole((a.real() != 0.0 || b.real() != 0.0).into())),
    ("FADD", |a, b| Real(a.real() + b.real())),
    ("FSUB", |a, b| Real(a.real() - b.real())),
    ("FMUL", |a, b| Real(a.real() * b.real())),
    ("FDIV", |a, b| Real(if b.real() == 0.0 { 0.0 } else { a.real() / b.real() })),
    ("FMAX", |a, b| Real(a.real().max(b.real()))),
    ("FMIN", |a, b| Real(a.real().min(b.real()))),
];

/// What puts a value on the stack.
#[derive(Clone, Copy, Debug)]
pub(super) enum Operand {
    Constant(Value),
    /// The sum of a raw counter.
    Sum(usize),
    /// Another counter of the set, by its position.
    Counter(usize),
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Push(Operand),
    Apply(Operator),
}

/// What the words of an equation stand for.
pub(super) trait Scope {
    /// `$name`.
    fn named(&self, name: &str) -> Option<Operand>;
    /// `BANK number READ`.
    fn slot(&self, bank: &str, number: usize) -> Option<usize>;
}

/// A value, and whether a difference on the way to it went below zero.
pub(super) type Outcome = (Value, bool);

/// An equation that is well formed.
#[derive(Clone, Debug)]
pub(super) struct Equation {
    steps: Vec<Step>,
    /// What it needs and cannot have.
    pub lack: Option<Reason>,
}

fn literal(word: &str) -> Option<Value> {
    match (word, word.strip_prefix("0x")) {
        ("true" | "false", _) => Some(Whole((word == "true").into())),
        (_, Some(hex)) => u64::from_str_radix(hex, 16).ok().map(|whole| Whole(whole.into())),
        _ => word
            .parse::<u64>()
            .ok()
            .map(|whole| Whole(whole.into()))
            .or_else(|| word.parse().ok().filter(|real: &f64| real.is_finite()).map(Real)),
    }
}

impl Equation {
    /// Fails, with the reason, if it is malformed.
    pub fn compile(text: &str, scope: &dyn Scope) -> Result<Self, String> {
        let (mut steps, mut lack, mut depth) = (Vec::new(), None, 0usize);
        let words: Vec<_> = text.split_whitespace().collect();
        let mut rest = &words[..];
        while let [word, after @ ..] = rest {
            if let Some(&(_, operator)) = OPERATORS.iter().find(|known| known.0 == *word) {
                depth = depth
                    .checked_sub(2)
                    .ok_or_else(|| format!("{word} has fewer than two operands: the stack underflows"))?
                    + 1;
                steps.push(Step::Apply(operator));
                rest = after;
                continue;
            }
            let shown = truncate(word, 40);
            let (operand, taken) = match (after, word.strip_prefix('$'), literal(word)) {
                (_, Some(name), _) => {
                    (scope.named(name).ok_or(format!("its equation needs {shown}, which is not known for this GPU")), 1)
                }
                (.., Some(value)) => (Ok(Operand::Constant(value)), 1),

                ([number, "READ", ..], ..) => {
                    let slot = number.parse().ok().and_then(|number| scope.slot(word, number));
                    (
                        slot.map(Operand::Sum).ok_or(format!(
                            "its equation needs {shown} {}, which is not in the reports",
                            truncate(number, 20)
                        )),
                        3,
                    )
                }
                (["READ_REG", ..], ..) => (Err(format!("its equation needs {shown}, which is not in the reports")), 2),
                _ if word.starts_with("READ") => {
                    return Err(format!("{shown} has no register before it: the stack underflows"));
                }
                _ => return Err(format!("{shown} is no word of the language")),
            };
            lack = lack.or(operand.as_ref().err().map(|why| Reason::from(why.clone())));
            steps.push(Step::Push(operand.unwrap_or(Operand::Constant(Whole(0)))));
            (depth, rest) = (depth + 1, &rest[taken..]);
        }
        if depth == 1 {
            Ok(Self { steps, lack })
        } else {
            Err(format!("it leaves {depth} values on the stack, and not one"))
        }
    }

    /// The positions of the counters that it refers to.
    pub fn counters(&self) -> impl Iterator<Item = usize> + '_ {
        self.steps.iter().filter_map(|step| if let Step::Push(Operand::Counter(at)) = step { Some(*at) } else { None })
    }

    /// `stack` is only room to work in.
    pub fn evaluate(&self, sums: &[u64], counters: &[Outcome], stack: &mut Vec<Outcome>) -> Outcome {
        stack.clear();
        for step in &self.steps {
            let outcome = match *step {
                Step::Push(Operand::Constant(value)) => (value, false),
                Step::Push(Operand::Sum(slot)) => (Whole(sums[slot].into()), false),
                Step::Push(Operand::Counter(at)) => counters[at],
                Step::Apply(operator) => {
                    let (Some(right), Some(left)) = (stack.pop(), stack.pop()) else { continue };
                    match (operator(left.0, right.0), left.1 || right.1) {
                        (Whole(whole), has_wrapped) if has_wrapped || whole >> 127 == 1 => {
                            (Whole((whole as u64).into()), true)
                        }
                        outcome => outcome,
                    }
                }
            };
            stack.push(outcome);
        }
        stack.pop().unwrap_or((Whole(0), false))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    struct OneBank;

    impl Scope for OneBank {
        fn named(&self, name: &str) -> Option<Operand> {
            (name == "Seven").then_some(Operand::Constant(Whole(7)))
        }

        fn slot(&self, bank: &str, number: usize) -> Option<usize> {
            (bank == "A" && number == 0).then_some(0)
        }
    }

    fn outcome(text: &str) -> Result<Outcome, String> {
        let equation = Equation::compile(text, &OneBank)?;
        equation
            .lack
            .clone()
            .map_or_else(|| Ok(equation.evaluate(&[72_000_000_000], &[], &mut Vec::new())), |why| Err(why.into()))
    }

    #[test]
    fn arithmetic_is_as_the_language_has_it() {
        let cases = [
            ("$Seven 2 UDIV", Whole(3)),
            ("7 2 FDIV 3 UMUL", Whole(10)),
            ("7 2 FDIV 3 2 FDIV UDIV", Whole(3)),
            ("2 7 FSUB", Real(-5.0)),
            ("1 0 FDIV 1 0 UDIV FADD", Real(0.0)),
            ("0x06 0x02 AND 1 3 << 2 UGTE &&", Whole(1)),
            // Thirty seconds at 2.4 GHz, which overflow 64 bits on the way.
            ("A 0 READ 1000000000 UMUL 30000000000 UDIV", Whole(2_400_000_000)),
        ];
        cases.into_iter().for_each(|(text, value)| assert_eq!(outcome(text), Ok((value, false)), "{text}"));
        assert_eq!(outcome("2 7 USUB 2 UMUL"), Ok((Whole((u64::MAX - 9).into()), true)));
    }

    #[test]
    fn what_is_amiss_is_named() {
        for (text, words) in [
            ("1 UADD", "underflows"),
            ("READ", "underflows"),
            ("1 2", "2 values"),
            ("1 2 POW", "POW"),
            ("$Eight", "$Eight"),
            ("A 1 READ", "A 1"),
            ("PERFCNT1 READ_REG", "PERFCNT1"),
        ] {
            assert!(outcome(text).is_err_and(|why| why.contains(words)), "{text}");
        }
    }

    proptest! {
        #[test]
        fn no_words_make_it_panic(text in "((A|0|READ|0xffffffffffffffff|1e300|UMUL|USUB|UDIV|FDIV|<<|>>) ){0,12}") {
            prop_assert!(outcome(&text).map_or_else(|why| !why.is_empty(), |_| !text.is_empty()));
        }
    }
}
