from radar_pose.cli import main

main()
