//! How documents and states are kept in columns of text.

use crate::error::Result;
use farm_model::{Digest, Job, Offer, OutboxEntry, Outcome, RowVerdict, Task};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Any, Decode, Type,
    any::{AnyTypeInfo, AnyValueRef},
    error::BoxDynError,
};
use std::collections::BTreeMap;

pub(crate) fn json(document: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(document)?)
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    Ok(serde_json::from_str(text)?)
}

/// A column of JSON, for `#[sqlx(try_from)]`. An empty one stands for `null`. sqlx's own does not work with `Any`.
pub(crate) struct Json<T>(T);

impl<T> Type<Any> for Json<T> {
    fn type_info() -> AnyTypeInfo {
        <String as Type<Any>>::type_info()
    }
}

impl<'r, T: DeserializeOwned> Decode<'r, Any> for Json<T> {
    fn decode(value: AnyValueRef<'r>) -> std::result::Result<Self, BoxDynError> {
        let text = <String as Decode<Any>>::decode(value)?;
        Ok(Self(serde_json::from_str(if text.is_empty() { "null" } else { &text })?))
    }
}

macro_rules! stored_as_json {
    ($($document:ty),*) => {$(
        impl From<Json<$document>> for $document {
            fn from(column: Json<$document>) -> Self {
                column.0
            }
        }
    )*};
}
stored_as_json!(Job, Offer, OutboxEntry, RowVerdict, Task, BTreeMap<String, Digest>);
stored_as_json!(Option<Offer>, Option<Outcome>, Option<farm_model::Verdict>);

/// For an enum that derives strum's `EnumString` and `IntoStaticStr`.
macro_rules! stored_by_name {
    ($state:ty) => {
        impl $state {
            pub fn name(self) -> &'static str {
                self.into()
            }
        }

        impl TryFrom<String> for $state {
            type Error = strum::ParseError;

            fn try_from(name: String) -> std::result::Result<Self, Self::Error> {
                name.parse()
            }
        }
    };
}
pub(crate) use stored_by_name;
