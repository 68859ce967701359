//! Listings as a reply.

use axum::Json;
use axum::response::{IntoResponse, Response};
use dpc_analysis::listing::Listing;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::reply::{PLAIN, typed};
use crate::service::reports::Listings;

/// The forms of a listing.
#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ListingFormat {
    #[default]
    Json,
    Text,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct ListingStyle {
    /// The form of the reply.
    #[param(inline)]
    format: ListingFormat,
}

impl ListingStyle {
    pub fn reply(&self, found: Listings) -> Response {
        match self.format {
            ListingFormat::Json => Json(found).into_response(),
            ListingFormat::Text => {
                typed(PLAIN, found.listings.iter().map(Listing::text).collect::<Vec<_>>().join("\n"))
            }
        }
    }
}
