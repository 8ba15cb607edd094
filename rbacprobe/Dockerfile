# From the repository's root: docker build -f rbacprobe/Dockerfile -t rbacprobe:dev .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/rbacprobe ./rbacprobe/cmd/rbacprobe

FROM scratch
COPY --from=build /out/rbacprobe /rbacprobe
USER 65532:65532
ENTRYPOINT ["/rbacprobe"]
