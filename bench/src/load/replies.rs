//! Counts RESP2 and RESP3 replies in a byte stream without keeping them.

use anyhow::{Context, Result, bail};

#[derive(Default)]
pub struct ReplyCounter {
    /// The start of a line whose end has not arrived.
    partial_line: Vec<u8>,
    /// Bytes of a bulk string, and its line ending, yet to arrive.
    payload: usize,
    /// Values of the current reply, at any depth, yet to begin.
    values: usize,
    nils: u64,
    /// Once this is `Some`, an out-of-memory error is counted here instead of failing.
    pub refusals: Option<u64>,
}

impl ReplyCounter {
    /// Returns how many replies end in `input`. An error reply, even a nested one, fails.
    pub fn feed(&mut self, mut input: &[u8]) -> Result<u64> {
        let mut replies = 0;
        while !input.is_empty() {
            if self.payload == 0 {
                // Lines are a few bytes long, too short for a vectorised search to pay.
                let Some(end) = input.iter().position(|&byte| byte == b'\n') else {
                    self.partial_line.extend_from_slice(input);
                    break;
                };
                self.finish_line(&input[..end])?;
                input = &input[end + 1..];
            }
            let skipped = self.payload.min(input.len());
            self.payload -= skipped;
            input = &input[skipped..];
            replies += u64::from(self.payload == 0 && self.values == 0);
        }
        Ok(replies)
    }

    /// Nil values seen since the last call, at any depth.
    pub fn take_nils(&mut self) -> u64 {
        std::mem::take(&mut self.nils)
    }

    fn finish_line(&mut self, end: &[u8]) -> Result<()> {
        if self.partial_line.is_empty() {
            return self.begin_value(end);
        }
        let mut line = std::mem::take(&mut self.partial_line);
        line.extend_from_slice(end);
        self.begin_value(&line)
    }

    #[inline(always)]
    fn begin_value(&mut self, line: &[u8]) -> Result<()> {
        self.values = self.values.saturating_sub(1);
        match line {
            [b'$' | b'*', b'-', b'1', b'\r'] | [b'_', b'\r'] => self.nils += 1,
            [b'$' | b'=', digits @ .., b'\r'] => self.payload = length(digits)? + 2,
            [b'*' | b'~', digits @ .., b'\r'] => self.values += length(digits)?,
            [b'%', digits @ .., b'\r'] => self.values += 2 * length(digits)?,
            [b'+' | b':' | b',' | b'#' | b'(', .., b'\r'] => {}
            [b'-', b'O', b'O', b'M', ..] if let Some(count) = &mut self.refusals => *count += 1,
            [b'-', message @ .., b'\r'] => {
                bail!("the server replied: {}", String::from_utf8_lossy(message))
            }
            _ => bail!("not a RESP reply: {}", line.escape_ascii()),
        }
        Ok(())
    }
}

#[inline(always)]
fn length(digits: &[u8]) -> Result<usize> {
    let append = |n: u32, &digit| n.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?);
    let length = digits.iter().try_fold(0, append).context("a reply has a malformed length")?;
    Ok(length as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLIES: [&str; 10] = [
        "+OK\r\n",
        ":-12\r\n",
        "$-1\r\n",
        "$0\r\n\r\n",
        "$10\r\n-ERR\r\n*2\r\n\r\n",
        "*0\r\n",
        "*3\r\n*2\r\n:1\r\n*-1\r\n*0\r\n$1\r\na\r\n",
        "%1\r\n+key\r\n~2\r\n,1.5\r\n#t\r\n",
        "=5\r\ntxt:a\r\n",
        "_\r\n",
    ];

    #[test]
    fn counts_the_same_when_split_at_any_byte() {
        let stream = REPLIES.concat().into_bytes();
        for split in 0..=stream.len() {
            let mut counter = ReplyCounter::default();
            let (head, tail) = stream.split_at(split);
            assert_eq!(counter.feed(head).unwrap() + counter.feed(tail).unwrap(), 10);
            assert_eq!(counter.take_nils(), 3);
        }
    }

    #[test]
    fn a_reply_counts_at_its_last_byte() {
        let mut counter = ReplyCounter::default();
        for reply in REPLIES {
            for (at, byte) in reply.bytes().enumerate() {
                let is_last = at + 1 == reply.len();
                assert_eq!(counter.feed(&[byte]).unwrap(), u64::from(is_last), "{reply:?}");
            }
        }
    }

    #[test]
    fn errors_and_garbage_fail() {
        let failure = |input: &[u8]| ReplyCounter::default().feed(input).unwrap_err().to_string();
        assert_eq!(failure(b"*2\r\n+OK\r\n-ERR no\r\n"), "the server replied: ERR no");
        assert_eq!(failure(b"HTTP/1.1 400\r\n"), r"not a RESP reply: HTTP/1.1 400\r");
        assert_eq!(failure(b"$99999999999999999999\r\n"), "a reply has a malformed length");
    }
}
