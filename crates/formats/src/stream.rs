//! A text file as a stream of UTF-8: unpacked, without a byte-order mark, and from UTF-16 where PowerShell has made it so.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use gpusight_model::Progress;

use crate::compression::{Counted, MAX_RATIO, decoder, room};
use crate::{Error, FileKind, sniff};

/// What an error of the stream means.
pub(crate) fn failure(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::FileTooLarge => Error::TooLarge(MAX_RATIO),
        _ if error.raw_os_error().is_some() => error.into(),
        _ => Error::Damaged(format!("unpacking failed: {error}")),
    }
}

struct Limited<R>(R, u64);

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1 = self.1.checked_sub(length as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(length)
    }
}

struct Recoded<R> {
    input: BufReader<R>,
    decoder: encoding_rs::Decoder,
    ready: io::Cursor<Vec<u8>>,
}

impl<R: Read> Read for Recoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty() && !self.input.fill_buf()?.is_empty() {
            let mut text = vec![0; 1 << 15];
            let (_, read, written, _) = self.decoder.decode_to_utf8(self.input.buffer(), &mut text, false);
            self.input.consume(read);
            text.truncate(written);
            self.ready = io::Cursor::new(text);
        }
        self.ready.read(buffer)
    }
}

pub(crate) fn open<'a>(path: &Path, progress: &'a dyn Progress) -> Result<Box<dyn Read + 'a>, Error> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    progress.begin("reading", Some(size));
    let mut input: Box<dyn Read> = match sniff(path)? {
        FileKind::Compressed(compression) => {
            Box::new(Limited(decoder(Counted { file, progress }, compression)?, room(size)))
        }
        _ => Box::new(Counted { file, progress }),
    };
    let mut head = Vec::new();
    input.by_ref().take(3).read_to_end(&mut head).map_err(failure)?;
    let (encoding, length) = encoding_rs::Encoding::for_bom(&head).unwrap_or((encoding_rs::UTF_8, 0));
    let input = io::Cursor::new(head.split_off(length)).chain(input);
    Ok(match encoding == encoding_rs::UTF_8 {
        true => Box::new(input),
        false => Box::new(Recoded {
            input: BufReader::new(input),
            decoder: encoding.new_decoder_without_bom_handling(),
            ready: Default::default(),
        }),
    })
}
