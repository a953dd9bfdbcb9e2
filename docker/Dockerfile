# Build from the project's root: docker build -f docker/Dockerfile -t sketchcar .

FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/common.sh scripts/
RUN bash -c 'source scripts/common.sh && install_packages "${BUILD_PACKAGES[@]}"'
COPY . .
RUN scripts/build && strip build/release/sketchcar && docker/runtime-packages build/release/sketchcar > /packages


FROM debian:12-slim AS loadgen
RUN apt-get update \
    && apt-get install -y --no-install-recommends curl python3 python3-numpy python3-snappy \
    && rm -rf /var/lib/apt/lists/*
COPY tools/testbed /opt/testbed
ENV PYTHONPATH=/opt
USER 65534:65534
EXPOSE 9096
ENTRYPOINT ["python3", "-m", "testbed.loadgen"]


FROM debian:12-slim AS sketchcar
COPY --from=build /packages /tmp/packages
RUN apt-get update \
    && xargs apt-get install -y --no-install-recommends ca-certificates curl < /tmp/packages \
    && rm -rf /var/lib/apt/lists/* /tmp/packages \
    && install -d -o 65534 -g 65534 /var/lib/sketchcar
COPY --from=build /src/build/release/sketchcar /usr/bin/sketchcar
COPY packaging/sketchcar.yml /etc/sketchcar/sketchcar.yml
USER 65534:65534
WORKDIR /var/lib/sketchcar
VOLUME /var/lib/sketchcar
EXPOSE 9095
# The settings decide whether the port speaks TLS. Its certificate need not name this address, and no secret is sent.
HEALTHCHECK --interval=5s CMD curl -fsS --noproxy '*' http://127.0.0.1:9095/-/ready \
    || curl -fsS --noproxy '*' --insecure https://127.0.0.1:9095/-/ready
ENTRYPOINT ["sketchcar"]
CMD ["serve", "--config", "/etc/sketchcar/sketchcar.yml", "--listen", "0.0.0.0:9095"]
