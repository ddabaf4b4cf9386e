/* Caps on all that a peer can grow. Those on a request's body are in wire/schema.h. docs/security.md lists both. */
#pragma once

enum {
    MAX_CONNECTIONS = 512,
    MAX_CONNECTIONS_PER_ADDRESS = 128,
    MAX_REMEMBERED_ADDRESSES = 1024,
    MAX_FAILURES_PER_MINUTE = 10,
    MAX_HEADER_BYTES = 32 * 1024,

    MAX_SESSIONS_PER_TOKEN = 8,
    MAX_JOBS_PER_TOKEN = 24, /* sessions, uploads and the rest */
    MAX_JOBS = 96,
    MAX_ENDED_SESSIONS = 64,
    MAX_OUTPUT_KEPT = 256 * 1024,
    MAX_OUTPUT_UNREAD = 16 * 1024 * 1024,
    MAX_WORKER_REPLY = 1024 * 1024,

    HANDSHAKE_MS = 10 * 1000,
    IDLE_MS = 30 * 1000, /* for a whole request from a stranger, or between two requests */
    STALLED_SECONDS = 60,
    JOB_SILENCE_MS = 120 * 1000,
    FIRST_READER_MS = 10 * 1000, /* how long output that goes nowhere else waits for one */
    SESSION_KEPT_MS = 10 * 60 * 1000,
    REPORT_FRESH_MS = 1000, /* older, and a new report is made while this one is served */
    REPORT_STALE_MS = 2000, /* older, and it is not served */
};
