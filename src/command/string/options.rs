//! The options of SET, of which GETEX, MSETEX and INCREX take a part.

use super::compare::Test;
use crate::command::Call;
use crate::command::deadline::TimeForm;
use crate::resp::{Args, Error};
use crate::text::words;

/// Whose options are being read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grammar {
    Set,
    MSetEx,
    GetEx,
}

/// What is to become of the key's deadline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expiry {
    Keep,
    Persist,
    /// The time is the argument at this index.
    Given(TimeForm, usize),
}

impl Expiry {
    /// The deadline given, if one was.
    #[inline]
    pub fn deadline(expiry: Option<Self>, call: &Call) -> Result<Option<i64>, Error> {
        match expiry {
            Some(Self::Given(_, at)) if call.int(at)? <= 0 => Err(call.invalid_expire_time()),
            Some(Self::Given(form, at)) => call.deadline(at, form).map(Some),
            _ => Ok(None),
        }
    }
}

#[derive(Default)]
pub struct Options<'a> {
    /// True for XX and false for NX.
    pub must_exist: Option<bool>,
    pub test: Option<(Test, &'a [u8])>,
    pub get: bool,
    pub expiry: Option<Expiry>,
}

impl<'a> Options<'a> {
    /// An option may be repeated, and its last value counts, but it may not follow a rival.
    pub fn parse(args: Args<'a>, start: usize, grammar: Grammar) -> Result<Self, Error> {
        let mut options = Self::default();
        let mut indexes = start..args.len();
        while let Some(at) = indexes.next() {
            let word = args.at(at);
            let mut value_at = || indexes.next().ok_or(Error::SYNTAX);
            let allowed = if let Some(form) = TimeForm::from_option(word) {
                options.set_expiry(Expiry::Given(form, value_at()?))
            } else if grammar == Grammar::GetEx {
                args.is(at, "PERSIST") && options.set_expiry(Expiry::Persist)
            } else if let Some(must_exist) = words::choose(word, &[("NX", false), ("XX", true)]) {
                options.must_exist.replace(must_exist) != Some(!must_exist)
            } else if args.is(at, "KEEPTTL") {
                options.set_expiry(Expiry::Keep)
            } else if grammar == Grammar::MSetEx {
                false
            } else if let Some(test) = Test::from_option(word) {
                // Redis refuses a test after NX or XX, but not before.
                let earlier = options.test.replace((test, args.at(value_at()?)));
                options.must_exist.is_none() && earlier.is_none_or(|(earlier, _)| earlier == test)
            } else {
                options.get = true;
                args.is(at, "GET")
            };
            if !allowed {
                return Err(Error::SYNTAX);
            }
        }
        Ok(options)
    }

    fn set_expiry(&mut self, expiry: Expiry) -> bool {
        match (self.expiry.replace(expiry), expiry) {
            (Some(Expiry::Given(earlier, _)), Expiry::Given(form, _)) => earlier == form,
            (earlier, _) => earlier.is_none_or(|earlier| earlier == expiry),
        }
    }
}
