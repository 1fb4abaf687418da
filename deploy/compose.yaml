# A cluster on one machine: PostgreSQL, two nodes that share a volume for large blobs, and a load balancer.
# docs/install.md says how to make its secrets and start it.
name: lazulite

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: lazulite
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?make deploy/.env first}
      # Rows other than content have no checksums of Lazulite's.
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes:
      - rows:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the first start also runs a server that listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=lazulite]
      interval: 2s
      retries: 30
    restart: unless-stopped

  node-1: &node
    build: ..
    command: >-
      lazulite serve --silent --blob-host 0.0.0.0 --queue-host 0.0.0.0 --table-host 0.0.0.0
      --console-host 0.0.0.0 --console-port 10003
    environment:
      AZURITE_ACCOUNTS: ${ACCOUNT_NAME:-lazulite}:${ACCOUNT_KEY:?make deploy/.env first}
      LAZULITE_CONSOLE_TOKEN: ${CONSOLE_TOKEN:?make deploy/.env first}
      # No TLS, since this network does not leave the machine.
      LAZULITE_DATABASE: postgres://lazulite@database/lazulite?sslmode=disable
      PGPASSWORD: ${DATABASE_PASSWORD}
      LAZULITE_BLOB_STORE: file:///blobs
    volumes:
      - blobs:/blobs
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped

  node-2: *node

  balancer:
    image: haproxy:3.2
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    ports:
      - 127.0.0.1:10000-10003:10000-10003
    depends_on: [node-1, node-2]
    restart: unless-stopped

volumes:
  rows:
  blobs:
