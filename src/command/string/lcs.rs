//! The longest common subsequence of two strings.

use crate::command::{Call, Outcome};
use crate::keyspace::Access;
use crate::resp::{Error, Reply};
use crate::value::Str;

/// Bytes of the subsequence that are adjacent in both strings.
struct Run {
    starts: [usize; 2],
    len: usize,
}

#[derive(Default)]
struct Options {
    len: bool,
    indexes: bool,
    with_match_len: bool,
    min_match_len: i64,
}

impl Options {
    fn parse(call: &Call) -> Result<Self, Error> {
        let mut options = Self::default();
        let mut indexes = 3..call.args.len();
        while let Some(at) = indexes.next() {
            if call.args.is(at, "LEN") {
                options.len = true;
            } else if call.args.is(at, "IDX") {
                options.indexes = true;
            } else if call.args.is(at, "WITHMATCHLEN") {
                options.with_match_len = true;
            } else if call.args.is(at, "MINMATCHLEN") {
                options.min_match_len = call.int(indexes.next().ok_or(Error::SYNTAX)?)?;
            } else {
                return Err(Error::SYNTAX);
            }
        }
        if options.len && options.indexes {
            return Err(Error::fixed(
                "ERR If you want both the length and indexes, please just use IDX.",
            ));
        }
        Ok(options)
    }
}

pub fn lcs(call: &mut Call) -> Outcome {
    let (keys, options) = ([call.key(1), call.key(2)], Options::parse(call));
    for key in keys {
        call.keys.open(key, Access::Read);
    }
    let strings =
        keys.map(|key| call.keys.peek(key).map_or(Some(Str::Text(b"")), |entry| entry.string()));
    let [Some(first), Some(second)] = strings.map(|string| string.map(Str::bytes)) else {
        return Err(Error::fixed("ERR The specified keys must contain string values"));
    };
    let options = options?;
    // The limit is on the table that Redis would build, with four bytes in each cell.
    if (first.len() + 1).saturating_mul(second.len() + 1) > call.config.proto_max_bulk_len / 4 {
        return Err(Error::fixed(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }
    let runs = common_runs(&first, &second);
    if options.indexes {
        write_runs(call.reply, &runs, &options);
    } else if options.len {
        call.reply.count(total_len(&runs));
    } else {
        let parts: Vec<_> =
            runs.iter().rev().map(|run| &first[run.starts[0]..][..run.len]).collect();
        call.reply.bulk(parts.concat());
    }
    Ok(())
}

fn total_len(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.len).sum()
}

fn write_runs(reply: &mut Reply, runs: &[Run], options: &Options) {
    let shown = runs.iter().filter(|run| run.len as i64 >= options.min_match_len);
    reply.map(2);
    reply.bulk("matches");
    reply.array(shown.clone().count());
    for run in shown {
        reply.array(2 + usize::from(options.with_match_len));
        for start in run.starts {
            reply.array(2);
            reply.count(start);
            reply.count(start + run.len - 1);
        }
        if options.with_match_len {
            reply.count(run.len);
        }
    }
    reply.bulk("len");
    reply.count(total_len(runs));
}

/// The subsequence's runs, last first. Among equally long subsequences it picks Redis's.
fn common_runs(first: &[u8], second: &[u8]) -> Vec<Run> {
    let table = Table::new(first, second);
    let mut runs: Vec<Run> = Vec::new();
    let (mut row, mut column) = (first.len(), second.len());
    while row > 0 && column > 0 {
        if first[row - 1] == second[column - 1] {
            let len = runs.pop_if(|run| run.starts == [row, column]).map_or(0, |run| run.len) + 1;
            (row, column) = (row - 1, column - 1);
            runs.push(Run { starts: [row, column], len });
        } else if table.needs(row, column - 1) {
            row -= 1;
        } else {
            column -= 1;
        }
    }
    runs
}

/// The usual table of subsequence lengths for each pair of prefixes. Along a row the length rises
/// by at most one, so a bit holds a cell and an addition fills 64 (Crochemore and others, 2001).
struct Table {
    words_per_row: usize,
    /// A clear bit marks a rise.
    bits: Vec<u64>,
}

impl Table {
    fn new(first: &[u8], second: &[u8]) -> Self {
        let words_per_row = second.len().div_ceil(64);
        let mut bits = vec![u64::MAX; (first.len() + 1) * words_per_row];
        let mut occurrences: [Option<Vec<u64>>; 256] = [const { None }; _];
        for (row, &byte) in first.iter().enumerate() {
            let pack = |word, &other: &u8| word << 1 | u64::from(other == byte);
            let matches = occurrences[usize::from(byte)].get_or_insert_with(|| {
                second.chunks(64).map(|chunk| chunk.iter().rev().fold(0, pack)).collect()
            });
            let (above, current) = bits[row * words_per_row..].split_at_mut(words_per_row);
            let mut carry = false;
            for ((word, &above), &matches) in current.iter_mut().zip(&*above).zip(&*matches) {
                (*word, carry) = above.carrying_add(above & matches, carry);
                *word |= above & !matches;
            }
        }
        Self { words_per_row, bits }
    }

    /// Whether the second string's byte at `index` lengthens what the bytes before it share with
    /// the first string's first `row` bytes.
    fn needs(&self, row: usize, index: usize) -> bool {
        self.bits[row * self.words_per_row + index / 64] >> (index % 64) & 1 == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain_length(first: &[u8], second: &[u8]) -> usize {
        let mut row = vec![0; second.len() + 1];
        for byte in first {
            let above = row.clone();
            for (at, other) in second.iter().enumerate() {
                row[at + 1] =
                    if byte == other { above[at] + 1 } else { row[at].max(above[at + 1]) };
            }
        }
        row[second.len()]
    }

    #[test]
    fn finds_a_longest_subsequence() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let letters = random.u8(1..30);
            let texts = [(); 2].map(|()| {
                (0..random.usize(..200)).map(|_| random.u8(..letters)).collect::<Vec<_>>()
            });
            let runs = common_runs(&texts[0], &texts[1]);
            assert_eq!(total_len(&runs), plain_length(&texts[0], &texts[1]));
            for Run { starts, len } in runs {
                assert_eq!(texts[0][starts[0]..][..len], texts[1][starts[1]..][..len]);
            }
        }
    }
}
