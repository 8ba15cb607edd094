# From the repository's root: docker build -f examples/rollouts/Dockerfile -t rollouts-controller:dev .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /rollouts ./examples/rollouts

FROM scratch
COPY --from=build /rollouts /rollouts
USER 65532:65532
ENTRYPOINT ["/rollouts"]
