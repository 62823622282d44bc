//! JSON-RPC 1.0, as OVSDB uses it.

use std::borrow::Cow;
use std::fmt;

use bytes::{BufMut, BytesMut};
use serde::de::{Deserializer, Error, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::budget::amount;
use crate::{DecodeError, EncodeError};

/// One message in either direction. Its parts are JSON text, borrowed from the frame.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Message<'a> {
    /// A call that expects a response.
    Request {
        /// Any value but null; the response repeats it.
        id: &'a RawValue,
        /// Such as `transact`.
        method: Cow<'a, str>,
        /// An array.
        params: &'a RawValue,
    },
    /// A call that expects none.
    Notification {
        /// Such as `update`.
        method: Cow<'a, str>,
        /// An array.
        params: &'a RawValue,
    },
    /// The answer to a request.
    Response {
        /// The request's id.
        id: &'a RawValue,
        /// The result or the error.
        result: Result<&'a RawValue, &'a RawValue>,
    },
}

/// Anything but rows is parsed with no count of its memory, so its text is limited instead.
const MAX_SMALL_PART: usize = 2 << 20;
const MAX_NAME: usize = 64 << 10;

/// A name, which is borrowed unless it has escapes.
pub(crate) struct Text<'a>(pub(crate) Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_str(TextVisitor)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Text<'de>, E> {
        Ok(Text(check_name(text)?.into()))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Text<'de>, E> {
        Ok(Text(check_name(text)?.to_owned().into()))
    }
}

fn check_name<E: Error>(text: &str) -> Result<&str, E> {
    if text.len() > MAX_NAME {
        return Err(E::custom(format!(
            "a name passes the limit of {MAX_NAME} bytes"
        )));
    }
    Ok(text)
}

impl<'a> Message<'a> {
    /// Parses one whole message.
    ///
    /// # Errors
    ///
    /// It is not valid JSON, or is neither a call nor a response.
    pub fn parse(json: &'a str) -> Result<Self, DecodeError> {
        #[derive(Deserialize)]
        struct Members<'a> {
            #[serde(borrow)]
            method: Option<Text<'a>>,
            id: Option<&'a RawValue>,
            params: Option<&'a RawValue>,
            result: Option<&'a RawValue>,
            error: Option<&'a RawValue>,
        }
        let members: Members = parse_large(json)?;
        match (members.method, members.params, members.id) {
            (Some(Text(method)), Some(params), id) if params.get().starts_with('[') => {
                Ok(match id {
                    Some(id) => Self::Request { id, method, params },
                    None => Self::Notification { method, params },
                })
            }
            (Some(_), ..) => Err(DecodeError::new("a call has no array of `params`")),
            (None, _, Some(id)) => {
                let result = match members.error {
                    Some(error) => Err(error),
                    None => Ok(members.result.unwrap_or(RawValue::NULL)),
                };
                Ok(Self::Response { id, result })
            }
            (None, _, None) => Err(DecodeError::new("a message has neither `method` nor `id`")),
        }
    }

    /// Appends the message to `out`.
    ///
    /// # Errors
    ///
    /// A string holds a NUL character. `out` is left as it was.
    pub fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        #[derive(Serialize)]
        struct Response<'a> {
            id: &'a RawValue,
            result: Option<&'a RawValue>,
            error: Option<&'a RawValue>,
        }
        match self {
            Self::Request { id, method, params } => encode_call(id, method, params, out),
            Self::Notification { method, params } => encode_call((), method, params, out),
            Self::Response { id, result } => {
                let (result, error) = (result.ok(), result.err());
                encode(&Response { id, result, error }, out)
            }
        }
    }
}

/// Refuses a part of a message that holds no rows, and is too long.
pub(crate) fn small(json: &str) -> Result<&str, DecodeError> {
    if json.len() > MAX_SMALL_PART {
        let limit = amount(MAX_SMALL_PART);
        return Err(DecodeError::new(format!(
            "a message that holds no rows passes the limit of {limit}"
        )));
    }
    Ok(json)
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, DecodeError> {
    parse_large(small(json)?)
}

/// The caller must see to it that a `T` stays small, whatever the text.
pub(crate) fn parse_large<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, DecodeError> {
    serde_json::from_str(json).map_err(DecodeError::new)
}

pub(crate) fn encode_call(
    id: impl Serialize,
    method: &str,
    params: impl Serialize,
    out: &mut BytesMut,
) -> Result<(), EncodeError> {
    #[derive(Serialize)]
    struct Call<'a, I, P> {
        id: I,
        method: &'a str,
        params: P,
    }
    encode(&Call { id, method, params }, out)
}

/// Everything that is sent passes through here, so no NUL reaches ovsdb-server, which would close
/// the connection without a reply.
pub(crate) fn encode(value: &impl Serialize, out: &mut BytesMut) -> Result<(), EncodeError> {
    let start = out.len();
    let result = match serde_json::to_writer(out.writer(), value) {
        Ok(()) if has_nul(&out[start..]) => {
            Err("a string holds a NUL character, which OVSDB does not allow".to_owned())
        }
        result => result.map_err(|error| error.to_string()),
    };
    result
        .map_err(EncodeError)
        .inspect_err(|_| out.truncate(start))
}

fn has_nul(json: &[u8]) -> bool {
    // After an odd number of backslashes, this one is itself escaped and the rest is plain text.
    memchr::memmem::find_iter(json, br"\u0000").any(|at| {
        let before = json[..at].iter().rev();
        before.take_while(|&&byte| byte == b'\\').count() % 2 == 0
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_kind_of_message_round_trips() {
        for json in [
            r#"{"id":"echo","method":"echo","params":[]}"#,
            r#"{"id":null,"method":"update","params":[1,{}]}"#,
            r#"{"id":1,"result":[{}],"error":null}"#,
            r#"{"id":1,"result":null,"error":"unknown method"}"#,
        ] {
            let mut out = BytesMut::new();
            Message::parse(json).unwrap().encode(&mut out).unwrap();
            assert_eq!(out, json);
        }
    }

    #[test]
    fn a_method_is_borrowed_unless_it_has_escapes() {
        let method = |json| match Message::parse(json).unwrap() {
            Message::Notification { method, .. } => method,
            other => panic!("{other:?}"),
        };
        assert!(matches!(
            method(r#"{"method":"a","params":[]}"#),
            Cow::Borrowed("a")
        ));
        assert_eq!(method(r#"{"method":"\u0061","params":[]}"#), "a");
    }

    #[test]
    fn incomplete_messages_are_refused() {
        for json in [
            "{}",
            r#"{"method":"a"}"#,
            r#"{"method":"a","params":1}"#,
            r#"{"id":1,}"#,
        ] {
            assert!(Message::parse(json).is_err(), "{json}");
        }
    }

    proptest! {
        #[test]
        fn exactly_the_strings_with_nul_are_refused(text in r#"(\\|u0000|\x00|"){0,6}"#) {
            let mut out = BytesMut::from("earlier");
            let refused = encode(&text, &mut out).is_err();
            prop_assert_eq!(refused, text.contains('\0'));
            prop_assert_eq!(refused, out == "earlier");
        }
    }
}
