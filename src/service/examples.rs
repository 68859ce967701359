//! The bundled example builds.

use std::sync::Arc;

use super::Service;

impl Service {
    pub async fn load_examples(self: Arc<Self>) {}
}
