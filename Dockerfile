# NOT BUILT OR TESTED by this project's CI, which has no container engine. See docs/start/install.md.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /reel ./cmd/reel

# It has the certificate authorities and /tmp, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /reel /usr/local/bin/reel
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["reel"]
