from horoball_server.runtime.gate import RateLimiter as RateLimiter  # MOVED
