//! Runs the backends that use outside tools, and checks what happens when a tool is missing or misbehaves.

mod availability;
mod container_failures;
mod corpus;
mod effects;
mod scorecard;
mod spirv;
mod tool_failures;
