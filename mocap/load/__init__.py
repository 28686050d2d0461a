"""What a scene's files leave unsaid, worked out from their content or refused."""
