# The outside tools that the backends run. See docs/backends.md.
#   docker build -t dpc-toolchain - < docker/toolchain.Dockerfile
# Debian forky is the first release whose ocloc knows Xe2 and Xe3.
ARG BASE=debian:forky-slim
FROM ${BASE}

# For a mirror whose index is signed but past its date: --build-arg CHECK_VALID_UNTIL=false
ARG CHECK_VALID_UNTIL=true
RUN apt-get -o Acquire::Check-Valid-Until="${CHECK_VALID_UNTIL}" update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        intel-ocloc libigc2 libigc2-tools libigdfcl2 llvm elfutils dwarfdump time \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*

USER 65534:65534
