"""The two Darts base classes. No other part of slopeplug touches a Darts name that starts with an underscore."""
