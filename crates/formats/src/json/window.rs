//! Moves a window over a stream of JSON, so that each small value can be read from one slice.

use std::io::{ErrorKind, Read};

use super::cursor::{self, Cursor, MOST_DEPTH, Stop};
use crate::Error;

const FIRST_BYTES: usize = if cfg!(test) { 16 } else { 1 << 18 };
/// The largest real events, with the stack and the shapes of an operator, have 100 kB.
const MOST_BYTES: usize = 1 << 26;

pub(super) enum Halt {
    /// The stream has ended within a value.
    Cut,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) type Result<T> = std::result::Result<T, Halt>;

pub(super) struct Window<R> {
    input: R,
    buffer: Vec<u8>,
    /// The part of the buffer that is read and not yet taken.
    start: usize,
    end: usize,
    /// The bytes that came before the buffer.
    before: u64,
    depth: u32,
    /// Whether the stream was broken off, as a compressed one shows.
    is_broken: bool,
}

impl<R: Read> Window<R> {
    pub fn new(input: R) -> Self {
        Self { input, buffer: vec![0; FIRST_BYTES], start: 0, end: 0, before: 0, depth: 0, is_broken: false }
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> u64 {
        self.before + self.end as u64
    }

    fn refill(&mut self) -> Result<()> {
        self.start += self.buffer[self.start..self.end].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
        self.buffer.copy_within(self.start..self.end, 0);
        (self.before, self.end, self.start) = (self.before + self.start as u64, self.end - self.start, 0);
        if self.end >= MOST_BYTES {
            let most = MOST_BYTES >> 20;
            return Err(Error::Unreadable(format!(
                "the event at byte {} has over {most} MiB, which no real one has",
                self.before
            ))
            .into());
        }
        self.buffer.resize(self.buffer.len().max(2 * self.end).min(MOST_BYTES), 0);
        let known = self.end;
        while self.end < self.buffer.len() && !self.is_broken {
            match self.input.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(length) => self.end += length,
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => self.is_broken = true,
                Err(error) => return Err(crate::stream::failure(error).into()),
            }
        }
        if self.end == known { Err(Halt::Cut) } else { Ok(()) }
    }

    /// Reads one value. `parse` is called again with more bytes if they end, and so may change nothing before its last
    /// step of the cursor.
    #[inline]
    pub fn take<T>(&mut self, mut parse: impl FnMut(&mut Cursor<'_>) -> cursor::Result<T>) -> Result<T> {
        loop {
            let mut cursor = Cursor::new(&self.buffer[self.start..self.end], self.depth);
            let (result, length) = (parse(&mut cursor), cursor.at);
            let at = self.before + (self.start + length) as u64;
            match result {
                Ok(value) => {
                    self.start += length;
                    return Ok(value);
                }
                // A file system fills the end of a file that was being written with zeros.
                Err(Stop::Expected(_)) if self.is_zeros_from(self.start + length) => return Err(Halt::Cut),
                Err(Stop::Expected(what)) => {
                    return Err(Error::Damaged(format!("its JSON lacks {what} at byte {at}")).into());
                }
                Err(Stop::TooDeep) => return Err(too_deep(at)),
                Err(Stop::End) => self.refill()?,
            }
        }
    }

    fn is_zeros_from(&mut self, from: usize) -> bool {
        let mut from = from;
        while self.buffer[from..self.end].iter().all(|&byte| byte == 0) {
            self.start = self.end;
            if let Err(halt) = self.refill() {
                return matches!(halt, Halt::Cut);
            }
            from = 0;
        }
        false
    }

    pub fn peek(&mut self) -> Result<u8> {
        self.take(|cursor| cursor.peek())
    }

    /// That nothing follows.
    pub fn end(&mut self) -> Result<()> {
        match self.peek() {
            Err(Halt::Cut) if !self.is_broken => Ok(()),
            Err(halt) => Err(halt),
            Ok(_) => Err(Error::Unreadable(format!(
                "more follows the JSON's end, at byte {}; give each trace a file of its own",
                self.before + self.start as u64
            ))
            .into()),
        }
    }

    fn within(&mut self, [open, close]: [u8; 2], mut each: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if !self.take(|cursor| cursor.eat(open))? {
            return self.skip();
        } else if self.depth >= MOST_DEPTH {
            return Err(too_deep(self.before + self.start as u64));
        }
        self.depth += 1;
        let mut has_more = !self.take(|cursor| cursor.eat(close))?;
        while has_more {
            each(self)?;
            has_more = match self.take(|cursor| cursor.eat(b','))? {
                true => !self.take(|cursor| cursor.eat(close))?,
                false => self.take(|cursor| cursor.has_more(close))?,
            };
        }
        self.depth -= 1;
        Ok(())
    }

    /// Gives `each` the keys of an object of any size, whose values it must take. Any other value is skipped.
    pub fn members(&mut self, mut each: impl FnMut(&mut Self, &[u8]) -> Result<()>) -> Result<()> {
        self.within(*b"{}", |window| {
            let key = window.take(|cursor| cursor.key().map(Vec::from))?;
            each(window, &key)
        })
    }

    /// The same for the elements of an array.
    pub fn elements(&mut self, each: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.within(*b"[]", each)
    }

    /// Gives `parse` each element of an array, as [`Window::take`] does.
    pub fn each(&mut self, mut parse: impl FnMut(&mut Cursor<'_>) -> cursor::Result<()>) -> Result<()> {
        self.elements(|window| window.take(&mut parse))
    }

    /// Skips a value of any size.
    pub fn skip(&mut self) -> Result<()> {
        let mut cursor = Cursor::new(&self.buffer[self.start..self.end], self.depth);
        if cursor.skip().is_ok() {
            self.start += cursor.at;
            return Ok(());
        }
        let skip: &mut dyn FnMut(&mut Self) -> Result<()> = &mut Self::skip;
        match self.peek()? {
            b'{' => self.members(|window, _| skip(window)),
            b'[' => self.elements(skip),
            _ => self.take(|cursor| cursor.skip()),
        }
    }
}

fn too_deep(at: u64) -> Halt {
    Error::Unreadable(format!("its JSON nests over {MOST_DEPTH} deep at byte {at}, which no real trace does")).into()
}
