//! The life of one connection: fetch the schema, start the monitor, then follow it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use bytes::{Bytes, BytesMut};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::health::Health;
use super::probe::Probe;
use super::{Event, RequestError, RequestId, SessionError, State, TransactionId};
use crate::frame::Framer;
use crate::rpc::{self, Message};
use crate::schema::Schema;
use crate::value::UuidText;
use crate::{
    DecodeError, EncodeError, MonitorMethod, RowEvent, ServerError, TransactError, Transaction,
};

/// The id of requests whose replies do not matter.
pub(super) const UNHEEDED: u64 = 0;
const NO_PARAMS: [(); 0] = [];
/// With this much unsent, echoes go unanswered: the backlog is sign of life enough, and a peer
/// that asks without reading must not fill our memory.
const ECHO_BACKLOG: usize = 1 << 20;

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
        rpc::encode_call(UNHEEDED, "set_db_change_aware", [true], &mut self.output)?;
        // Replies keep their order, so an unfit server is left before its rows are asked for.
        let request = *self.health_request.insert(state.next_request());
        Health::request(request, &mut self.output)?;
        Ok(self.request_schema(state)?)
    }

    pub(super) fn close(self, state: &mut State) {
        if self.is_synced() && !state.condition_changes.is_empty() {
            // The replica may hold the rows of a change whose reply did not arrive.
            state.position = Uuid::nil();
        }
        state.lose_locks();
        let unanswered = |id| Event::Databases(RequestId(id), Err(RequestError::NotConnected));
        state
            .events
            .extend(self.listings.into_iter().map(unanswered));
        let unknown = |id| Event::Completed(TransactionId(id), Err(TransactError::OutcomeUnknown));
        state
            .events
            .extend(self.outstanding.into_keys().map(unknown));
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
            // A number can always be sent.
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
            rpc::encode_call(UNHEEDED, "monitor_cancel", [monitor], &mut self.output)?;
        }
        if self.is_synced() {
            state.events.push_back(Event::Resyncing);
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
            rpc::encode_call(UNHEEDED, "echo", NO_PARAMS, &mut self.output)?;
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
        self.input.extend_from_slice(bytes);
        while let Some(frame) = self.framer.split(&mut self.input)? {
            match frame.message()? {
                Message::Request { id, method, params } => self.answer(id, &method, params)?,
                Message::Notification { method, params } => self.notice(state, &method, params)?,
                Message::Response { id, result } => {
                    if let Ok(id) = id.get().parse() {
                        self.handle_reply(state, id, result)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn answer(
        &mut self,
        id: &RawValue,
        method: &str,
        params: &RawValue,
    ) -> Result<(), SessionError> {
        let result = match method {
            "echo" => Ok(params),
            _ => Err(rpc::parse(r#""unknown method""#)?),
        };
        if self.output.len() < ECHO_BACKLOG {
            Message::Response { id, result }.encode(&mut self.output)?;
        }
        Ok(())
    }

    fn notice(
        &mut self,
        state: &mut State,
        method: &str,
        params: &RawValue,
    ) -> Result<(), SessionError> {
        let (position, tables): (Uuid, &RawValue) = match method {
            "locked" | "stolen" => {
                let [name]: [String; 1] = rpc::parse(params.get())?;
                return Ok(state.lock_noticed(&name, method == "locked", &mut self.output)?);
            }
            "update" if Health::is_addressed(params) => {
                return state.health.update(&state.monitor.database, params);
            }
            _ if !self.is_synced() => return Ok(()),
            "update" | "update2" => {
                let (IgnoredAny, tables) = rpc::parse(params.get())?;
                (Uuid::nil(), tables)
            }
            "update3" => {
                let (IgnoredAny, UuidText(position), tables) = rpc::parse(params.get())?;
                (position, tables)
            }
            "monitor_canceled" => {
                state.position = Uuid::nil();
                state.events.push_back(Event::Resyncing);
                return Ok(self.request_schema(state)?);
            }
            _ => return Ok(()),
        };
        let changes = state.replica.apply(&state.selection, tables.get())?;
        advance(state, position, changes);
        Ok(())
    }

    fn handle_reply(
        &mut self,
        state: &mut State,
        id: u64,
        reply: Reply,
    ) -> Result<(), SessionError> {
        if self.health_request == Some(id) {
            // A server without `_Server` is older than clusters.
            return reply.map_or(Ok(()), |tables| {
                state.health.judge(&state.monitor.database, tables)
            });
        }
        if state.lock_replied(id, reply)? {
            return Ok(());
        }
        match self.phase {
            _ if self.listings.contains(&id) => {
                let names = match reply {
                    Ok(names) => Ok(rpc::parse(names.get())?),
                    Err(error) => Err(refused(error)),
                };
                self.listings.remove(&id);
                state
                    .events
                    .push_back(Event::Databases(RequestId(id), names));
                Ok(())
            }
            Phase::AwaitingSchema { request } if request == id => self.handle_schema(state, reply),
            Phase::AwaitingRows { request, method } if request == id => {
                self.handle_rows(state, request, method, reply)
            }
            Phase::Synced { .. } if state.condition_changes.contains_key(&id) => {
                state.settle_conditions(id, reply.map(drop).map_err(refused));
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
        rpc::encode_call(
            request,
            "get_schema",
            [&state.monitor.database],
            &mut self.output,
        )
    }

    fn handle_schema(&mut self, state: &mut State, reply: Reply) -> Result<(), SessionError> {
        let json = reply.map_err(|error| SessionError::Refused {
            method: "get_schema",
            error: ServerError::from_json(error),
        })?;
        let schema: Schema = json.get().parse()?;
        let selection = (state.monitor.resolve(&schema))
            .map_err(|missing| SessionError::NotInSchema(missing.0))?;
        if selection != state.selection {
            // Differences cannot be applied to rows of another shape.
            (state.selection, state.position) = (selection, Uuid::nil());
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
        Ok(if method == MonitorMethod::Resumable {
            let params = (database, request, tables, state.position.to_string());
            rpc::encode_call(request, method.name(), params, out)
        } else {
            rpc::encode_call(request, method.name(), (database, request, tables), out)
        }?)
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
        let (resumed, UuidText(position), tables) = match method {
            MonitorMethod::Resumable => rpc::parse(json.get())?,
            _ => (false, UuidText(Uuid::nil()), json),
        };
        let changes = if resumed && !state.position.is_nil() {
            state.replica.apply(&state.selection, tables.get())?
        } else {
            state.replica.load(&state.selection, tables.get())?
        };
        advance(state, position, changes);
        self.phase = Phase::Synced { monitor, method };
        state.events.push_back(Event::Synced);
        self.request_conditions(state, 0)?;
        state.ask_for_locks(&mut self.output)?;
        for (id, reply) in std::mem::take(&mut self.held) {
            self.complete(state, id, reply.as_deref().map_err(AsRef::as_ref))?;
        }
        Ok(())
    }

    fn complete(&mut self, state: &mut State, id: u64, reply: Reply) -> Result<(), DecodeError> {
        if let (Some(transaction), Some(schema)) = (self.outstanding.get(&id), &state.schema) {
            let verdict = transaction.verdict(schema, reply)?;
            self.outstanding.remove(&id);
            state
                .events
                .push_back(Event::Completed(TransactionId(id), verdict));
        }
        Ok(())
    }
}

fn refused(error: &RawValue) -> RequestError {
    RequestError::Refused(ServerError::from_json(error))
}

fn advance(state: &mut State, position: Uuid, changes: Vec<RowEvent>) {
    state.position = position;
    if !changes.is_empty() {
        state.events.push_back(Event::Changed(changes));
    }
}
