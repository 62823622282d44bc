//! The actions of a packet-out, from text.

use flow_programmer::ofproto::action::{Action, Output};
use flow_programmer::ofproto::{Actions, Port};
use pyo3::PyResult;

use crate::convert::invalid;

/// Actions among which an `output` may name its port. [`Actions`] itself holds only numbers.
pub struct ActionList(Vec<Piece>);

enum Piece {
    Numbered(Actions),
    OutputTo(Port),
}

impl ActionList {
    pub fn parse(text: &str) -> PyResult<Self> {
        let error = match text.parse() {
            Ok(actions) => return Ok(Self(vec![Piece::Numbered(actions)])),
            Err(error) => error,
        };
        let mut depth = 0_isize;
        let pieces = text.split(|letter| {
            depth += isize::from(letter == '(') - isize::from(letter == ')');
            letter == ',' && depth == 0
        });
        let pieces = pieces.map(|it| parse_piece(it.trim()));
        let pieces = pieces.collect::<PyResult<Vec<Piece>>>()?;
        if !pieces.iter().any(|it| matches!(it, Piece::OutputTo(_))) {
            return Err(invalid("actions", error));
        }
        Ok(Self(pieces))
    }

    pub fn to_vec(&self) -> Vec<Action<'_>> {
        let mut list = Vec::new();
        for piece in &self.0 {
            match piece {
                Piece::Numbered(actions) => list.extend(actions.view()),
                Piece::OutputTo(port) => list.push(Output::new(port.clone()).into()),
            }
        }
        list
    }
}

fn parse_piece(text: &str) -> PyResult<Piece> {
    match (text.parse(), text.strip_prefix("output:")) {
        (Ok(actions), _) => Ok(Piece::Numbered(actions)),
        (Err(_), Some(name)) => Ok(Piece::OutputTo(Port::named(name.trim_matches('"')))),
        (Err(error), None) => Err(invalid(&format!("action `{text:.100}`"), error)),
    }
}
