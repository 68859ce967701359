# The service. On a plain Debian base it is the API; on the toolchain image it is a worker with every backend.
#   docker build -f docker/service.Dockerfile -t dpc-api .
#   docker build -f docker/service.Dockerfile -t dpc-worker --build-arg BASE=dpc-toolchain .
ARG BASE=debian:forky-slim
# An image with Rust, or one that has the executable at /out/bin already.
ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
COPY . /source
RUN test -x /out/bin/dwarf-parser-check || cargo install --locked --path /source --root /out

FROM ${BASE}
USER root
RUN install -d -o 65534 -g 65534 /data /blobs
# For TLS to Postgres and S3.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/dwarf-parser-check /usr/local/bin/
USER 65534:65534
ENV DPC_DATA_DIR=/data DPC_LISTEN=0.0.0.0:8080 DPC_TOOLCHAIN=local
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["dwarf-parser-check"]
CMD ["serve"]
