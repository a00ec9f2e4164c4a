//! LZF, the compression of long strings.
//!
//! The LZF crates clear a table of 256 KiB or more for every string, which takes far longer than
//! compressing a typical value. Here the table is sized to the input.
//!
//! The output is a series of tokens. A first byte below 32 announces one more than that many
//! literal bytes. Any other holds a copy's length less two in its top three bits (7: add the next
//! byte), and the top of its distance less one, whose low byte comes last.

const MAX_LITERALS: usize = 32;
const MAX_DISTANCE: usize = 8192;
const MAX_COPY: usize = 7 + 255 + 2;
/// How many bytes must agree for a copy to be used.
const PROBE: usize = 4;

/// Appends `input` compressed. Gives up, leaving part of it there, if it needs over `room` bytes.
pub fn compress(input: &[u8], room: usize, out: &mut Vec<u8>) -> bool {
    if input.len() <= 512 {
        compress_with::<256>(input, room, out)
    } else {
        compress_with::<4096>(input, room, out)
    }
}

fn compress_with<const SLOTS: usize>(input: &[u8], room: usize, out: &mut Vec<u8>) -> bool {
    // Positions wrap: a stale one points at other bytes, and fails the comparison.
    let mut seen = [0u16; SLOTS];
    let probe = |at: usize| Some(u32::from_le_bytes(*input.get(at..)?.first_chunk::<PROBE>()?));
    let (start, mut pending, mut at) = (out.len(), 0, 0);
    while let Some(word) = probe(at) {
        let slot = &mut seen[(word.wrapping_mul(0x9e37_79b1) >> (32 - SLOTS.ilog2())) as usize];
        let distance = usize::from((at as u16).wrapping_sub(*slot));
        *slot = at as u16;
        if (1..=at.min(MAX_DISTANCE)).contains(&distance) && probe(at - distance) == Some(word) {
            let wanted = &input[at..input.len().min(at + MAX_COPY)];
            let len = common_prefix(wanted, &input[at - distance..]);
            push_literals(&input[pending..at], out);
            push_copy(len, distance, out);
            at += len;
            pending = at;
        } else {
            // The longer nothing repeats, the less closely the input is searched.
            at += 1 + ((at - pending) >> 4).min(31);
        }
    }
    let rest = &input[pending..];
    let fits = out.len() - start + rest.len() + rest.len().div_ceil(MAX_LITERALS) <= room;
    if fits {
        push_literals(rest, out);
    }
    fits
}

#[inline]
fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    let mut len = 0;
    for (left, right) in left.as_chunks().0.iter().zip(right.as_chunks().0) {
        let difference = u64::from_le_bytes(*left) ^ u64::from_le_bytes(*right);
        if difference != 0 {
            return len + difference.trailing_zeros() as usize / 8;
        }
        len += 8;
    }
    len + left[len..].iter().zip(&right[len..]).take_while(|(left, right)| left == right).count()
}

#[inline]
fn push_literals(bytes: &[u8], out: &mut Vec<u8>) {
    for run in bytes.chunks(MAX_LITERALS) {
        out.push(run.len() as u8 - 1);
        out.extend_from_slice(run);
    }
}

#[inline]
fn push_copy(len: usize, distance: usize, out: &mut Vec<u8>) {
    let [high, low] = (distance as u16 - 1).to_be_bytes();
    match len - 2 {
        short @ ..7 => out.extend_from_slice(&[(short as u8) << 5 | high, low]),
        long => out.extend_from_slice(&[7 << 5 | high, (long - 7) as u8, low]),
    }
}

/// Replaces `out` with the expansion of `input`, if that is well formed and `len` bytes long.
pub fn expand(mut input: &[u8], len: usize, out: &mut Vec<u8>) -> Option<()> {
    out.clear();
    // `len` is only a claim.
    out.reserve(len.min(input.len() * 16));
    while let Some(&first) = input.split_off_first() {
        let first = usize::from(first);
        if first < MAX_LITERALS {
            out.extend_from_slice(input.split_off(..=first)?);
        } else {
            let mut next = || input.split_off_first().map(|&byte| usize::from(byte));
            let mut left = 2 + (first >> 5) + if first >> 5 == 7 { next()? } else { 0 };
            let from = out.len().checked_sub(((first & 0x1f) << 8 | next()?) + 1)?;
            if from + 1 == out.len() {
                out.resize(out.len() + left, out[from]);
                left = 0;
            }
            // A copy may run into its own output, which doubles what the next step can take.
            while left > 0 {
                let step = left.min(out.len() - from);
                out.extend_from_within(from..from + step);
                left -= step;
            }
        }
        if out.len() > len {
            return None;
        }
    }
    (out.len() == len).then_some(())
}
