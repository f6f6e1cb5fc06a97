"""Guards on answers, ownership marks and private training."""
