//! The tokens of the grammar: numbers, addresses and lists of keys with values.
//!
//! Each function takes a slice of the line and must use all of it.

mod error;

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{char, digit1, hex_digit1, oct_digit1};
use nom::combinator::{all_consuming, not, opt};
use nom::sequence::preceded;
use nom::{IResult, Parser};

pub use error::ParseError;
pub(crate) use error::{Quoted, parse_line};

/// nom's errors say too little to show to anyone, so they carry nothing.
type Lexed<'a, T> = IResult<&'a [u8], T, ()>;

/// The digits and the radix of an integer as C writes it: `0x1f`, `037` or `31`.
fn digits(input: &[u8]) -> Lexed<'_, (&[u8], u32)> {
    let hex = preceded(alt((tag("0x"), tag("0X"))), hex_digit1);
    let decimal = preceded(not(char('0')), digit1);
    let any = alt((
        decimal.map(|digits| (digits, 10)),
        hex.map(|digits| (digits, 16)),
        oct_digit1.map(|digits| (digits, 8)),
    ));
    all_consuming(preceded(opt(char('+')), any)).parse(input)
}

fn digit_value(digit: u8) -> u8 {
    match digit {
        b'0'..=b'9' => digit - b'0',
        _ => (digit | 0x20) - b'a' + 10,
    }
}

fn number_digits<'a>(token: &'a str, what: &str) -> Result<(&'a [u8], u32), ParseError> {
    if let plain @ [b'1'..=b'9', ..] = token.as_bytes()
        && plain.iter().all(u8::is_ascii_digit)
    {
        return Ok((plain, 10));
    }
    match digits(token.as_bytes()) {
        Ok((_, found)) => Ok(found),
        Err(_) if token.is_empty() => Err(ParseError::at(token, format!("{what} needs a number"))),
        Err(_) => {
            let error = expected(token, &format!("a number for {what}"));
            if token.bytes().all(|byte| byte.is_ascii_digit()) {
                return Err(error.with_help("a leading 0 means octal; remove it"));
            }
            Err(error)
        }
    }
}

/// "expected `what`, found `token`".
#[cold]
pub(crate) fn expected(token: &str, what: &str) -> ParseError {
    match token {
        "" => ParseError::at(token, format!("expected {what}")),
        _ => ParseError::at(token, format!("expected {what}, found {}", Quoted(token))),
    }
}

#[cold]
pub(crate) fn out_of_range(token: &str, what: &str) -> ParseError {
    let message = format!("{} is out of range for {what}", Quoted(token));
    ParseError::at(token, message)
}

/// A number from 0 to `max`. `what` names it in an error.
pub(crate) fn number_up_to(token: &str, what: &str, max: u128) -> Result<u128, ParseError> {
    // As in C, `-1` is 64 one bits; cookie masks are usually written so.
    if token == "-1" && max == u128::from(u64::MAX) {
        return Ok(max);
    }
    let (digits, radix) = number_digits(token, what)?;
    // Sixteen digits cannot overflow 64 bits, and checked 128-bit arithmetic is slow.
    let (head, tail) = digits.split_at(digits.len().min(16));
    let head = head.iter().fold(0, |sum, &digit| {
        sum * u64::from(radix) + u64::from(digit_value(digit))
    });
    tail.iter()
        .try_fold(u128::from(head), |sum, &digit| {
            sum.checked_mul(radix.into())?
                .checked_add(digit_value(digit).into())
        })
        .filter(|&number| number <= max)
        .ok_or_else(|| {
            out_of_range(token, what).with_help(match max {
                0..=0xffff => format!("the largest value is {max}"),
                _ => format!("the largest value is {max:#x}"),
            })
        })
}

/// A number that fits the unsigned type `T`.
pub(crate) fn number<T: TryFrom<u128>>(token: &str, what: &str) -> Result<T, ParseError> {
    let max = u128::MAX >> (128 - 8 * size_of::<T>());
    T::try_from(number_up_to(token, what, max)?).map_err(|_| out_of_range(token, what))
}

/// A number of any length, written big-endian over the whole of `out`.
pub(crate) fn wide_number(token: &str, what: &str, out: &mut [u8]) -> Result<(), ParseError> {
    let (digits, radix) = number_digits(token, what)?;
    out.fill(0);
    for &digit in digits.iter().skip_while(|&&digit| digit == b'0') {
        let mut carry = u32::from(digit_value(digit));
        for byte in out.iter_mut().rev() {
            carry += u32::from(*byte) * radix;
            *byte = carry as u8;
            carry >>= 8;
        }
        if carry != 0 {
            let help = format!("it holds {} bytes", out.len());
            return Err(out_of_range(token, what).with_help(help));
        }
    }
    Ok(())
}

/// Six hexadecimal bytes with colons between them.
pub(crate) fn mac(token: &str) -> Result<[u8; 6], ParseError> {
    let octet = |digits: &[u8]| {
        let fits = matches!(digits.len(), 1 | 2) && digits.iter().all(u8::is_ascii_hexdigit);
        fits.then(|| {
            digits
                .iter()
                .fold(0, |sum, &digit| sum << 4 | digit_value(digit))
        })
    };
    let (mut parts, mut mac) = (token.as_bytes().split(|&byte| byte == b':'), [0; 6]);
    let read = (mac.iter_mut()).try_for_each(|byte| octet(parts.next()?).map(|it| *byte = it));
    match (read, parts.next()) {
        (Some(()), None) => Ok(mac),
        _ => Err(expected(
            token,
            "an Ethernet address such as fa:16:3e:00:00:01",
        )),
    }
}

/// A dotted quad. Leading zeros do not mean octal here.
pub(crate) fn ipv4(token: &str) -> Result<Ipv4Addr, ParseError> {
    let octet = nom::character::complete::u8::<_, ()>;
    let next = || preceded(char('.'), octet);
    all_consuming((octet, next(), next(), next()))
        .parse(token.as_bytes())
        .map(|(_, (a, b, c, d))| Ipv4Addr::new(a, b, c, d))
        .map_err(|_| expected(token, "an IPv4 address such as 192.0.2.1"))
}

/// An IPv6 address, without brackets.
pub(crate) fn ipv6(token: &str) -> Result<Ipv6Addr, ParseError> {
    token
        .parse()
        .map_err(|_| expected(token, "an IPv6 address such as 2001:db8::1"))
}

/// The value that a table of words gives to `token`.
pub(crate) fn look_up<T: Copy>(names: &[(&str, T)], token: &str) -> Option<T> {
    names.iter().find(|row| row.0 == token).map(|row| row.1)
}

/// A value that `write` displays.
pub(crate) fn from_fn(write: impl Fn(&mut fmt::Formatter<'_>) -> fmt::Result) -> impl fmt::Display {
    struct FromFn<F>(F);

    impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> fmt::Display for FromFn<F> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.0(f)
        }
    }
    FromFn(write)
}

/// Implements `Debug` as a format string around the type's `Display`.
macro_rules! debug_as {
    ($type:ty, $format:literal) => {
        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, $format, self)
            }
        }
    };
}
pub(crate) use debug_as;

/// Bytes as pairs of hexadecimal digits, with the given text between them.
pub(crate) struct HexBytes<'a>(pub(crate) &'a [u8], pub(crate) &'static str);

impl fmt::Display for HexBytes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.0.iter();
        bytes
            .next()
            .map_or(Ok(()), |first| write!(f, "{first:02x}"))?;
        bytes.try_for_each(|byte| write!(f, "{}{byte:02x}", self.1))
    }
}

/// One item of a list: `key`, `key=value`, `key:value`, `key(value)` or `key(value)->target`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pair<'a> {
    pub(crate) key: &'a str,
    /// Empty when there is none, but still in the right place for an error to point at.
    pub(crate) value: &'a str,
    /// What follows `->` in `key(value)->target`.
    pub(crate) target: Option<&'a str>,
    /// The whole item.
    pub(crate) text: &'a str,
}

impl Pair<'_> {
    /// Fails if a word that stands alone was given a value.
    pub(crate) fn expect_no_value(&self) -> Result<(), ParseError> {
        if self.value.is_empty() {
            return Ok(());
        }
        let message = format!("{} takes no value", Quoted(self.key));
        Err(ParseError::at(self.value, message))
    }
}

/// The items of a list, which commas and white space separate.
pub(crate) fn pairs(text: &str) -> Pairs<'_> {
    Pairs { rest: text }
}

/// See [`pairs`]. It ends after an error.
#[derive(Clone, Debug)]
pub(crate) struct Pairs<'a> {
    rest: &'a str,
}

/// A set of bytes as a look-up table. Most of the time in parsing goes into scanning for them.
const fn byte_set(members: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    let mut index = 0;
    while index < members.len() {
        set[members[index] as usize] = true;
        index += 1;
    }
    set
}

static SEPARATORS: [bool; 256] = byte_set(b", \t\r\n");
static KEY_ENDS: [bool; 256] = byte_set(b", \t\r\n=:(");
static VALUE_STOPS: [bool; 256] = byte_set(b", \t\r\n(\"");

fn is_separator(byte: u8) -> bool {
    SEPARATORS[usize::from(byte)]
}

#[inline]
fn split_key(item: &str) -> (&str, &str) {
    split(item, |byte| KEY_ENDS[usize::from(byte)])
}

/// Splits at the first separator outside brackets. Most values have no bracket.
#[inline]
fn split_value(text: &str) -> Result<(&str, &str), ParseError> {
    let (value, rest) = split(text, |byte| VALUE_STOPS[usize::from(byte)]);
    match rest.as_bytes().first() {
        Some(b'(' | b'"') => split_outside_brackets(text, is_separator),
        _ => Ok((value, rest)),
    }
}

/// Splits before the first byte that `is_end` accepts, which must be next to an ASCII character.
#[inline]
fn split(text: &str, is_end: impl Fn(u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().position(is_end).unwrap_or(text.len()))
}

impl<'a> Pairs<'a> {
    /// The text that has not been read, from the start of the next item.
    pub(crate) fn rest(&self) -> &'a str {
        split(self.rest, |byte| !is_separator(byte)).1
    }

    /// The next key, and all the text after it. Nothing is consumed.
    pub(crate) fn peek_key(&self) -> (&'a str, &'a str) {
        split_key(self.rest())
    }

    #[inline]
    fn read(item: &'a str) -> Result<Pair<'a>, ParseError> {
        let (key, tail) = split_key(item);
        let mut target = None;
        let (value, rest) = match tail.as_bytes().first() {
            Some(b'=' | b':') => split_value(&tail[1..])?,
            Some(b'(') => {
                let (value, rest) = split_outside_brackets(&tail[1..], |byte| byte == b')')?;
                let mut rest = rest.strip_prefix(')').ok_or_else(|| unclosed(&tail[..1]))?;
                if let Some(after_arrow) = rest.strip_prefix("->") {
                    let (name, after) = split_value(after_arrow)?;
                    target = Some(name);
                    rest = after;
                }
                (value, rest)
            }
            _ => tail.split_at(0),
        };
        let text = &item[..item.len() - rest.len()];
        Ok(Pair {
            key,
            value,
            target,
            text,
        })
    }
}

impl<'a> Iterator for Pairs<'a> {
    type Item = Result<Pair<'a>, ParseError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.rest = self.rest();
        if self.rest.is_empty() {
            return None;
        }
        let pair = Self::read(self.rest);
        let used = pair.as_ref().map_or(self.rest.len(), |p| p.text.len());
        self.rest = &self.rest[used..];
        Some(pair)
    }
}

/// Splits before the first ASCII byte that `is_end` accepts outside parentheses and quotes, or
/// else at the end. It counts brackets and does not recurse, so any depth is safe.
pub(crate) fn split_outside_brackets(
    text: &str,
    is_end: impl Fn(u8) -> bool,
) -> Result<(&str, &str), ParseError> {
    let (mut depth, mut opened) = (0_usize, 0);
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            _ if depth == 0 && is_end(byte) => return Ok(text.split_at(at)),
            b'(' => {
                opened = if depth == 0 { at } else { opened };
                depth += 1;
            }
            b')' => depth = depth.saturating_sub(1),
            b'"' => loop {
                match bytes.next() {
                    Some((_, b'"')) => break,
                    Some((_, b'\\')) => drop(bytes.next()),
                    Some(_) => {}
                    None => return Err(unclosed(&text[at..=at])),
                }
            },
            _ => {}
        }
    }
    match depth {
        0 => Ok(text.split_at(text.len())),
        _ => Err(unclosed(&text[opened..=opened])),
    }
}

#[cold]
fn unclosed(opener: &str) -> ParseError {
    let closer = if opener == "(" { ")" } else { opener };
    ParseError::at(opener, format!("this `{opener}` is never closed"))
        .with_help(format!("add the missing `{closer}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_c_reads_them() {
        for (text, value) in [("0", 0), ("31", 31), ("037", 31), ("0X1F", 31), ("+7", 7)] {
            assert_eq!(number::<u8>(text, "n"), Ok(value), "{text}");
        }
        for text in ["", "256", "08", "0x", "1x", "-1", " 1", &"9".repeat(50)] {
            assert!(number::<u8>(text, "n").is_err(), "{text}");
        }
        assert_eq!(number::<u64>("-1", "n"), Ok(u64::MAX));
    }

    #[test]
    fn wide_numbers_fill_their_bytes_or_fail() {
        let mut out = [9; 3];
        wide_number("0x000102", "n", &mut out).unwrap();
        assert_eq!(out, [0, 1, 2]);
        assert!(wide_number("16777216", "n", &mut out).is_err());
    }

    #[test]
    fn lists_take_every_form_of_item() {
        let items: Vec<_> = pairs(" a,b=1\tc:f(x,y) d(e(1),2)->r[0],,p=\"x, )\"")
            .map(|pair| pair.map(|p| (p.key, p.value, p.target)).unwrap())
            .collect();
        let expected = [
            ("a", "", None),
            ("b", "1", None),
            ("c", "f(x,y)", None),
            ("d", "e(1),2", Some("r[0]")),
            ("p", "\"x, )\"", None),
        ];
        assert_eq!(items, expected);
    }

    #[test]
    fn an_unclosed_bracket_or_quote_ends_the_list_with_an_error() {
        for text in ["ct(commit", "a=f(1", "a=\"b"] {
            let items: Vec<_> = pairs(text).collect();
            assert!(matches!(items[..], [Err(_)]), "{text}");
        }
    }
}
