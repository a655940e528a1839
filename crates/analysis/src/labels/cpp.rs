//! Takes a demangled C++ function name apart, as GCC's or CUDA's demangler spells it.
//!
//! It counts brackets and does not recurse, so names of any depth and length are safe.

/// The parts of `void ns::base<arguments>(parameters)`.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Function {
    pub base: String,
    /// The template arguments in their brackets, without namespaces, casts and the parameters of functions in them.
    pub arguments: String,
    /// The names and values in those arguments, in order.
    pub terms: Vec<String>,
    /// What else could tell it from a namesake: its scopes, then its parameters.
    pub rest: Vec<String>,
}

/// Spellings that say nothing about a kernel, and whose brackets would mislead.
const NOISE: [&str; 5] = ["(anonymous namespace)::", "<unnamed>::", "{anonymous}::", "::operator ()", "::operator()"];

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word(c)).filter(|word| !word.is_empty())
}

/// The length of the bracketed group that `text` begins with.
fn group_length(text: &str, open: char, close: char) -> Option<usize> {
    let mut depth = 0usize;
    text.char_indices().find_map(|(at, c)| {
        depth = depth + usize::from(c == open) - usize::from(c == close);
        (depth == 0).then_some(at + 1)
    })
}

/// `None` if this is not the name of a C++ function.
pub(super) fn parse(name: &str) -> Option<Function> {
    let name = NOISE.iter().fold(name.to_owned(), |name, noise| name.replace(noise, ""));
    let mut text = name.strip_prefix("void ").unwrap_or(&name);
    let mut function = Function::default();
    loop {
        let (word, after) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
        let arguments = if after.starts_with('<') { &after[..group_length(after, '<', '>')?] } else { "" };
        text = &after[arguments.len()..];
        if word.is_empty() {
            return None;
        }
        // A scope, or a return type such as `std::enable_if<true, void>::type`.
        let is_return_type = !function.rest.is_empty() && word == "type";
        match text.strip_prefix("::").or(text.strip_prefix(' ').filter(|_| is_return_type)) {
            Some(inner) => {
                function.rest.extend([word].into_iter().chain(words(arguments)).map(String::from));
                text = inner;
            }
            None => {
                function.base = word.into();
                function.read_arguments(arguments)?;
                break;
            }
        }
    }
    if !text.is_empty() && (!text.starts_with('(') || group_length(text, '(', ')')? != text.len()) {
        return None;
    }
    function.rest.extend(words(text).map(String::from));
    Some(function)
}

impl Function {
    fn term(&mut self, term: &str) {
        self.arguments.push_str(term);
        self.terms.push(term.into());
    }

    fn read_arguments(&mut self, mut text: &str) -> Option<()> {
        while let Some(first) = text.chars().next() {
            let length = match first {
                '(' => group_length(text, '(', ')')?,
                '[' => group_length(text, '[', ']')?,
                '{' => group_length(text, '{', '}')?,
                _ if is_word(first) => text.find(|c| !is_word(c)).unwrap_or(text.len()),
                _ => first.len_utf8(),
            };
            let (token, mut after) = text.split_at(length);
            match first {
                '(' if token == "(bool)" && after.starts_with(['0', '1']) => {
                    self.term(if after.starts_with('0') { "false" } else { "true" });
                    after = &after[1..];
                }
                // A function as an argument, as in `&(void f<int>(int))`: its name is what matters.
                '(' if self.arguments.ends_with('&') => after = &text[1..],
                // A cast, or the parameters of the function that a lambda is in.
                '(' => self.rest.extend(words(token).map(String::from)),
                // `[lambda(int) (instance 2)]` or `{lambda(int)#2}`.
                '[' | '{' if token[1..].starts_with("lambda") => self.term(&format!("λ{}", words(token).last()?)),
                _ if is_word(first) && after.starts_with("::") && !after[2..].starts_with(['[', '{']) => {
                    self.rest.push(token.into());
                    after = &after[2..];
                }
                _ if token == "const" => after = after.trim_start(),
                _ if is_word(first) => self.term(token),
                ')' => {}
                ' ' if after.starts_with(['>', '*', '&', ':']) || after.starts_with("const") => {}
                _ => self.arguments.push_str(token),
            }
            text = after;
        }
        Some(())
    }
}
