//! The two ends of a range, by rank, score or member, and the ranks that lie between them.

use std::ops::Range;

use crate::command::pop::index_range;
use crate::resp::Error;
use crate::text::number;
use crate::value::Collection;
use crate::value::zset::SortedSet;

#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Rank,
    Score,
    Lex,
}

#[derive(Clone, Copy)]
pub enum Bounds<'a> {
    Rank(i64, i64),
    Score(Cut<f64>, Cut<f64>),
    Lex(Cut<&'a [u8]>, Cut<&'a [u8]>),
}

/// A point between two entries.
#[derive(Clone, Copy)]
pub enum Cut<T> {
    Start,
    Before(T),
    After(T),
    End,
}

impl<T> Cut<T> {
    fn beside(value: T, after: bool) -> Self {
        if after { Self::After(value) } else { Self::Before(value) }
    }

    fn follows<U: PartialOrd<T>>(&self, value: U) -> bool {
        match self {
            Self::Start => false,
            Self::Before(cut) => value < *cut,
            Self::After(cut) => value <= *cut,
            Self::End => true,
        }
    }
}

fn score_cut(text: &[u8], is_max: bool) -> Result<Cut<f64>, Error> {
    let (text, inclusive) = text.strip_prefix(b"(").map_or((text, true), |rest| (rest, false));
    let score = number::parse_f64_leniently(text);
    Ok(Cut::beside(
        score.ok_or(Error::fixed("ERR min or max is not a float"))?,
        inclusive == is_max,
    ))
}

fn lex_cut(text: &[u8], is_max: bool) -> Result<Cut<&[u8]>, Error> {
    match text {
        [b'-'] | [b'-', 0, ..] => Ok(Cut::Start),
        [b'+'] | [b'+', 0, ..] => Ok(Cut::End),
        [b'[', member @ ..] => Ok(Cut::beside(member, is_max)),
        [b'(', member @ ..] => Ok(Cut::beside(member, !is_max)),
        _ => Err(Error::fixed("ERR min or max not valid string range item")),
    }
}

impl<'a> Bounds<'a> {
    pub fn parse(by: By, min: &'a [u8], max: &'a [u8]) -> Result<Self, Error> {
        let index = |text| number::parse_i64(text).ok_or(Error::NOT_INTEGER);
        Ok(match by {
            By::Rank => Self::Rank(index(min)?, index(max)?),
            By::Score => Self::Score(score_cut(min, false)?, score_cut(max, true)?),
            By::Lex => Self::Lex(lex_cut(min, false)?, lex_cut(max, true)?),
        })
    }

    pub fn ranks(self, set: &SortedSet) -> Range<usize> {
        let [start, end] = match self {
            Self::Rank(first, last) => return index_range(first, last, set.len()),
            Self::Score(min, max) => [min, max].map(|cut| set.count_scores(|it| cut.follows(it))),
            Self::Lex(min, max) => [min, max].map(|cut| set.count_members(|it| cut.follows(it))),
        };
        start..end.max(start)
    }
}
