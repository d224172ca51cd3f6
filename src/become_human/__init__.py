"""An AI member of Discord group chats."""
