//! Which messages an agent may send for itself on the driver's connection.

use ofproto::Version;
use ofproto::message::{Message, RequestBody};

use crate::model::RequestError;

/// The monitor does not report this connection's own changes, so the driver would never see them.
const IS_STATE: &str = "changes what the driver keeps in place; put the change in a transaction";
const IS_SETTING: &str = "would change the driver's own connection; use a connection of your own";
const IS_HARMFUL: &str = "for all groups aborts the switch if one is large; ask for each by its id";

pub(crate) fn check_permission(
    message: &Message<'_>,
    version: Version,
    observes: bool,
) -> Result<(), RequestError> {
    use Message::*;
    let objection = match message {
        FlowMod(_) | NiciraFlowMod(_) | GroupMod(_) | MeterMod(_) | TlvTableMod(_) => IS_STATE,
        BundleControl(_) | BundleAdd(_) => IS_STATE,
        Hello(_) | SetConfig(_) | SetAsync(_) | SetAsync2(_) | RoleRequest(_) => IS_SETTING,
        SetPacketInFormat(_) | SetControllerId(_) | MonitorCancel(_) => IS_SETTING,
        SetFlowFormat(_) | FlowModTableId(_) => IS_SETTING,
        MultipartRequest(it) if matches!(it.body(), RequestBody::Monitor(_)) => IS_SETTING,
        MultipartRequest(it) if it.body() == RequestBody::Groups => IS_HARMFUL,
        // The switch would end the connection.
        Opaque(raw) if raw.version() != version.wire() => {
            let error = format!("the message is not in {version}, which the connection speaks");
            return Err(RequestError::Unsupported(error));
        }
        _ if observes && !only_reads(message) => return Err(RequestError::Observing),
        _ => return Ok(()),
    };
    let error = format!("{} {objection}", message.name());
    Err(RequestError::Reserved(error))
}

fn only_reads(message: &Message<'_>) -> bool {
    use Message::*;
    match message {
        MultipartRequest(request) => match request.body() {
            RequestBody::TableFeatures(changes) => changes.is_empty(),
            RequestBody::Experimenter(_) | RequestBody::Opaque(..) => false,
            _ => true,
        },
        EchoRequest(_) | FeaturesRequest | GetConfigRequest | BarrierRequest => true,
        QueueConfigRequest(_) | GetAsyncRequest | TlvTableRequest => true,
        _ => false,
    }
}
