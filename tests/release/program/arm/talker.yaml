_target_: users_program.TalkerArm
name: talker
