-- The currencies and the pairs that are off the board.
SELECT name, known_at AS suspended_at FROM market_raw.suspensions
QUALIFY ROW_NUMBER() OVER (PARTITION BY name ORDER BY suspension_seq DESC) = 1 AND is_suspended
