//! The life of one connection: fetch the schema, start the monitor, then follow it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use bytes::{Bytes, BytesMut};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::health::Health;
use super::probe::Probe;
use super::{Event, RequestError, RequestId, SessionError, State, TransactionId, locks};
use crate::frame::Framer;
use crate::rpc::{self, Message};
use crate::schema::Schema;
use crate::transact::read_reply;
use crate::value::UuidText;
use crate::{
    DecodeError, EncodeError, MonitorMethod, Row, RowEvent, ServerError, TransactError, Transaction,
};

/// The id of requests whose replies do not matter.
pub(super) const IGNORED_ID: u64 = 0;
const NO_PARAMS: [(); 0] = [];
/// While this many bytes wait to be sent, echo requests get no reply, so that a peer that asks
/// without reading cannot fill our memory. The waiting bytes will show it that we are alive.
const ECHO_BACKLOG: usize = 1 << 20;
/// Room for the read that takes a message over its limit.
const INPUT_SLACK: usize = 1 << 20;

pub(super) type Reply<'a> = Result<&'a RawValue, &'a RawValue>;
type OwnedReply = Result<Box<RawValue>, Box<RawValue>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Opened,
    AwaitingSchema { request: u64 },
    AwaitingRows { request: u64, method: MonitorMethod },
    Synced { monitor: u64, method: MonitorMethod },
}

#[derive(Debug)]
pub(super) struct Connection {
    phase: Phase,
    framer: Framer,
    probe: Probe,
    input: BytesMut,
    output: BytesMut,
    health_request: Option<u64>,
    listings: BTreeSet<u64>,
    outstanding: BTreeMap<u64, Transaction>,
    /// Replies that came while there was no monitor. They wait for the replica to catch up, and
    /// for the schema that describes their rows.
    held: Vec<(u64, OwnedReply)>,
}

impl Connection {
    pub(super) fn new(framer: Framer, probe: Probe) -> Self {
        Self {
            phase: Phase::Opened,
            framer,
            probe,
            input: BytesMut::new(),
            output: BytesMut::new(),
            health_request: None,
            listings: BTreeSet::new(),
            outstanding: BTreeMap::new(),
            held: Vec::new(),
        }
    }

    pub(super) fn is_synced(&self) -> bool {
        matches!(self.phase, Phase::Synced { .. })
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.probe.deadline()
    }

    pub(super) fn output(&mut self) -> &mut BytesMut {
        &mut self.output
    }

    pub(super) fn output_if_synced(&mut self) -> Option<&mut BytesMut> {
        self.is_synced().then_some(&mut self.output)
    }

    pub(super) fn take_output(&mut self) -> Option<Bytes> {
        (!self.output.is_empty()).then(|| std::mem::take(&mut self.output).freeze())
    }

    pub(super) fn start(&mut self, state: &mut State) -> Result<(), SessionError> {
        // A server too old for this hangs up on a conversion instead, which also works.
        rpc::encode_call(IGNORED_ID, "set_db_change_aware", [true], &mut self.output)?;
        // Replies keep their order, so an unfit server is left before its rows are asked for.
        let request = *self.health_request.insert(state.next_request());
        Health::request(request, &mut self.output)?;
        Ok(self.request_schema(state)?)
    }

    pub(super) fn close(self, state: &mut State) {
        if self.is_synced() && !state.condition_changes.is_empty() {
            // The replica may hold the rows of a change whose reply did not arrive.
            state.last_txn_id = Uuid::nil();
        }
        locks::lose_all(state);
        for id in self.listings {
            let result = Err(RequestError::NotConnected);
            state.emit(Event::Databases(RequestId(id), result));
        }
        for id in self.outstanding.into_keys() {
            let result = Err(TransactError::OutcomeUnknown);
            state.emit(Event::Completed(TransactionId(id), result));
        }
    }

    pub(super) fn transact(
        &mut self,
        state: &mut State,
        transaction: Transaction,
    ) -> Result<TransactionId, TransactError> {
        let id = state.next_request();
        transaction.encode(id, &state.monitor.database, &mut self.output)?;
        self.outstanding.insert(id, transaction);
        Ok(TransactionId(id))
    }

    pub(super) fn cancel(&mut self, TransactionId(id): TransactionId) {
        if self.outstanding.contains_key(&id) {
            // Encoding a number cannot fail.
            _ = rpc::encode_call((), "cancel", [id], &mut self.output);
        }
    }

    pub(super) fn list_databases(&mut self, state: &mut State) -> Result<RequestId, EncodeError> {
        let request = state.next_request();
        rpc::encode_call(request, "list_dbs", NO_PARAMS, &mut self.output)?;
        self.listings.insert(request);
        Ok(RequestId(request))
    }

    pub(super) fn restart_monitor(&mut self, state: &mut State) -> Result<(), EncodeError> {
        if let Phase::Synced { monitor, .. }
        | Phase::AwaitingRows {
            request: monitor, ..
        } = self.phase
        {
            rpc::encode_call(IGNORED_ID, "monitor_cancel", [monitor], &mut self.output)?;
        }
        if self.is_synced() {
            state.emit(Event::Resyncing);
        }
        self.request_schema(state)
    }

    /// Sends the waiting changes from `first` on, if there is a monitor to change.
    pub(super) fn request_conditions(
        &mut self,
        state: &mut State,
        first: u64,
    ) -> Result<(), EncodeError> {
        let Phase::Synced { monitor, method } = self.phase else {
            return Ok(());
        };
        if method == MonitorMethod::Plain {
            // The server would report success and change nothing.
            state.fail_conditions(&RequestError::Unconditional);
        }
        let mut waiting = state.condition_changes.range(first..);
        waiting.try_for_each(|(&request, change)| change.encode(request, monitor, &mut self.output))
    }

    pub(super) fn tick(&mut self, now: Instant) -> Result<(), SessionError> {
        if self.probe.should_ask(now)? {
            rpc::encode_call(IGNORED_ID, "echo", NO_PARAMS, &mut self.output)?;
        }
        Ok(())
    }

    pub(super) fn receive(
        &mut self,
        state: &mut State,
        now: Instant,
        bytes: &[u8],
    ) -> Result<(), SessionError> {
        if !bytes.is_empty() {
            self.probe.heard(now);
        }
        self.append(bytes);
        while let Some(frame) = self.framer.split(&mut self.input)? {
            match frame.message()? {
                Message::Request { id, method, params } => {
                    self.handle_request(id, &method, params)?
                }
                Message::Notification { method, params } => {
                    self.handle_notification(state, &method, params)?
                }
                Message::Response { id, result } => {
                    if let Ok(id) = id.get().parse() {
                        self.handle_reply(state, id, result)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// A buffer that doubled by itself could end up at twice the limit on a message. This one
    /// grows to just over a power of two, as the default limit is one.
    fn append(&mut self, bytes: &[u8]) {
        let needed = self.input.len() + bytes.len();
        if needed > self.input.capacity().max(INPUT_SLACK) {
            let capacity =
                (needed - INPUT_SLACK).next_power_of_two().max(INPUT_SLACK) + INPUT_SLACK;
            let old = std::mem::replace(&mut self.input, BytesMut::with_capacity(capacity));
            self.input.extend_from_slice(&old);
        }
        self.input.extend_from_slice(bytes);
    }

    fn handle_request(
        &mut self,
        id: &RawValue,
        method: &str,
        params: &RawValue,
    ) -> Result<(), SessionError> {
        rpc::small(id.get()).and(rpc::small(params.get()))?;
        let result = match method {
            "echo" => Ok(params),
            _ => Err(rpc::parse(r#""unknown method""#)?),
        };
        if self.output.len() < ECHO_BACKLOG {
            Message::Response { id, result }.encode(&mut self.output)?;
        }
        Ok(())
    }

    fn handle_notification(
        &mut self,
        state: &mut State,
        method: &str,
        params: &RawValue,
    ) -> Result<(), SessionError> {
        let (last_txn_id, tables): (Uuid, &RawValue) = match method {
            "locked" | "stolen" => {
                let [name]: [String; 1] = rpc::parse(params.get())?;
                locks::handle_notification(state, &name, method == "locked", &mut self.output)?;
                return Ok(());
            }
            "update" if Health::is_health_update(params) => {
                return state.health.update(&state.monitor.database, params);
            }
            _ if !self.is_synced() => return Ok(()),
            "update" | "update2" => {
                let (IgnoredAny, tables) = rpc::parse_large(params.get())?;
                (Uuid::nil(), tables)
            }
            "update3" => {
                let (IgnoredAny, UuidText(last_txn_id), tables) = rpc::parse_large(params.get())?;
                (last_txn_id, tables)
            }
            "monitor_canceled" => {
                state.last_txn_id = Uuid::nil();
                state.emit(Event::Resyncing);
                return Ok(self.request_schema(state)?);
            }
            _ => return Ok(()),
        };
        let changes = state
            .replica
            .apply(&state.selection, tables.get(), &state.budget())?;
        advance(state, last_txn_id, changes);
        Ok(())
    }

    fn handle_reply(
        &mut self,
        state: &mut State,
        id: u64,
        reply: Reply,
    ) -> Result<(), SessionError> {
        if self.health_request == Some(id) {
            // An error means that the server has no `_Server` database, and so is in no cluster.
            return reply.map_or(Ok(()), |tables| {
                state.health.check(&state.monitor.database, tables)
            });
        }
        if locks::handle_reply(state, id, reply)? {
            return Ok(());
        }
        match self.phase {
            _ if self.listings.contains(&id) => {
                let names = match reply {
                    Ok(names) => Ok(rpc::parse(names.get())?),
                    Err(error) => Err(refused(error)),
                };
                self.listings.remove(&id);
                state.emit(Event::Databases(RequestId(id), names));
                Ok(())
            }
            Phase::AwaitingSchema { request } if request == id => self.handle_schema(state, reply),
            Phase::AwaitingRows { request, method } if request == id => {
                self.handle_rows(state, request, method, reply)
            }
            Phase::Synced { .. } if state.condition_changes.contains_key(&id) => {
                state.finish_conditions(id, reply.map(drop).map_err(refused));
                Ok(())
            }
            Phase::Synced { .. } => Ok(self.complete(state, id, reply)?),
            _ => {
                if self.outstanding.contains_key(&id) && self.held.len() < self.outstanding.len() {
                    self.held
                        .push((id, reply.map(ToOwned::to_owned).map_err(ToOwned::to_owned)));
                }
                Ok(())
            }
        }
    }

    fn request_schema(&mut self, state: &mut State) -> Result<(), EncodeError> {
        let request = state.next_request();
        self.phase = Phase::AwaitingSchema { request };
        let params = [&state.monitor.database];
        rpc::encode_call(request, "get_schema", params, &mut self.output)
    }

    fn handle_schema(&mut self, state: &mut State, reply: Reply) -> Result<(), SessionError> {
        let json = reply.map_err(|error| SessionError::Refused {
            method: "get_schema",
            error: ServerError::from_json(error),
        })?;
        let schema: Schema = rpc::small(json.get())?.parse()?;
        let selection = (state.monitor.resolve(&schema))
            .map_err(|missing| SessionError::NotInSchema(missing.0))?;
        if selection != state.selection {
            // Differences cannot be applied to rows of another shape.
            state.selection = selection;
            state.last_txn_id = Uuid::nil();
        }
        state.schema = Some(schema);
        self.request_rows(state, state.monitor.method)
    }

    fn request_rows(
        &mut self,
        state: &mut State,
        method: MonitorMethod,
    ) -> Result<(), SessionError> {
        let request = state.next_request();
        self.phase = Phase::AwaitingRows { request, method };
        // The request's id also serves as the monitor's.
        let (database, tables, out) = (&state.monitor.database, &state.selection, &mut self.output);
        if method == MonitorMethod::Resumable {
            let params = (database, request, tables, state.last_txn_id.to_string());
            rpc::encode_call(request, method.name(), params, out)?;
        } else {
            rpc::encode_call(request, method.name(), (database, request, tables), out)?;
        }
        Ok(())
    }

    fn handle_rows(
        &mut self,
        state: &mut State,
        monitor: u64,
        method: MonitorMethod,
        reply: Reply,
    ) -> Result<(), SessionError> {
        let json = match reply.map_err(ServerError::from_json) {
            Ok(json) => json,
            Err(error) => {
                let older = match (error.kind(), method) {
                    ("unknown method", MonitorMethod::Resumable) => MonitorMethod::Conditional,
                    ("unknown method", MonitorMethod::Conditional) => MonitorMethod::Plain,
                    _ => {
                        return Err(SessionError::Refused {
                            method: method.name(),
                            error,
                        });
                    }
                };
                return self.request_rows(state, older);
            }
        };
        let (resumed, UuidText(last_txn_id), tables) = match method {
            MonitorMethod::Resumable if json.get().starts_with('[') => {
                let [resumed, id, tables]: [&RawValue; 3] = rpc::parse_large(json.get())?;
                (rpc::parse(resumed.get())?, rpc::parse(id.get())?, tables)
            }
            MonitorMethod::Resumable => rpc::parse(json.get())?,
            _ => (false, UuidText(Uuid::nil()), json),
        };
        let changes = if resumed && !state.last_txn_id.is_nil() {
            state
                .replica
                .apply(&state.selection, tables.get(), &state.budget())?
        } else {
            state
                .replica
                .load(&state.selection, tables.get(), &state.budget())?
        };
        advance(state, last_txn_id, changes);
        self.phase = Phase::Synced { monitor, method };
        state.emit(Event::Synced);
        self.request_conditions(state, 0)?;
        locks::request_all(state, &mut self.output)?;
        for (id, reply) in std::mem::take(&mut self.held) {
            self.complete(state, id, reply.as_deref().map_err(AsRef::as_ref))?;
        }
        Ok(())
    }

    fn complete(&mut self, state: &mut State, id: u64, reply: Reply) -> Result<(), DecodeError> {
        if let (Some(transaction), Some(schema)) = (self.outstanding.get(&id), &state.schema) {
            let result = read_reply(transaction, schema, reply, &state.budget())?;
            self.outstanding.remove(&id);
            state.emit(Event::Completed(TransactionId(id), result));
        }
        Ok(())
    }
}

fn refused(error: &RawValue) -> RequestError {
    RequestError::Refused(ServerError::from_json(error))
}

fn advance(state: &mut State, last_txn_id: Uuid, changes: Vec<RowEvent>) {
    state.last_txn_id = last_txn_id;
    if !changes.is_empty() {
        let replaced = changes.iter().filter_map(RowEvent::before);
        let size = replaced.map(Row::unshared_size).sum();
        state.unpolled_size = state.unpolled_size.saturating_add(size);
        state.emit(Event::Changed(changes));
    }
}
