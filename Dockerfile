FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN target="$(rustc --print host-tuple)" \
    && RUSTFLAGS='-C target-feature=+crt-static' cargo build --locked --profile dist --target "$target" \
    && cp "target/$target/dist/proxytrace" /proxytrace

FROM scratch
COPY --from=build /proxytrace /usr/local/bin/proxytrace
ENV PATH=/usr/local/bin
ENTRYPOINT ["proxytrace"]
